"""Chooses the CNN's training schedule, on seeds and images that no reported result uses."""

from experiments.common import publish, spread
from ital_jax import Learner, datasets, models, nets, simulate

SEEDS, CALLS = range(100, 103), 60
SCHEDULES = {
    "warm, 15 steps a round": {"steps": 15},
    "warm, 30 steps a round": {"steps": 30},
    "fresh, 150 steps a round": {"steps": 0, "first_steps": 150},
}


def accuracy(schedule, criterion, seed):
    task, mnist = datasets.task("mnist+fashion", seed), datasets.load("mnist")
    model = models.Network(nets.mnist_cnn, avoids_junk=False, **schedule)
    learner = Learner(task.pool, task.target, model=model, criterion=criterion, seed=seed)
    learner.tell(task.initial, [task.answers[row] for row in task.initial])
    held_out = mnist.x_train[-3000:], mnist.y_train[-3000:]
    return simulate(learner, task.answers, *held_out, CALLS, measure=lambda _: False)["accuracy"].iloc[-1]


if __name__ == "__main__":
    rows = [
        {"schedule": name} | {c: spread([accuracy(schedule, c, seed) for seed in SEEDS]) for c in ("dial", "random")}
        for name, schedule in SCHEDULES.items()
    ]
    publish("schedule", rows, f"Accuracy after {CALLS} calls: mean ± standard error over {len(SEEDS)} seeds.")
