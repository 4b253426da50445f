"""Everything that decides the result of a sweep, and what its jobs ask of a cluster."""

from dataclasses import dataclass

from ital_jax._checks import check_count

Run = tuple[str, int]  # a criterion and a seed


@dataclass(frozen=True)
class Settings:
    """A sweep: one run for each criterion and seed. What is None is left to the protocol.

    Attributes:
        data: One of `datasets.TASKS`.
        protocol: "thesis" for the thesis's model, initial labels and rules; "best" for the defaults of `Learner`.
        criteria: By default, the model's own criterion and "random".
        calls: The budget of oracle calls, the initial labels included.
        seeds: How many seeds, counting from `first_seed`.
        batch: Rows asked for in each round.
        every: From 100 calls on, accuracy is measured after every so many calls.
        test_size: Accuracy is measured on this many test points, drawn by the seed, instead of all.
        candidates: Random rows scored in each round.
        samples: Posterior samples.
        temperature: Divides the logits of a network's samples.
    """

    data: str = "digits"
    protocol: str = "best"
    model: str | None = None
    criteria: tuple[str, ...] = ()
    calls: int = 40
    seeds: int = 3
    first_seed: int = 0
    batch: int | None = None
    every: int = 1
    test_size: int | None = None
    candidates: int | None = None
    samples: int | None = None
    temperature: float | None = None

    def runs(self) -> list[Run]:
        """Each run's criterion and seed. Seeds come outermost, so that a sweep that is cut short is balanced."""
        return [(criterion, self.first_seed + i) for i in range(self.seeds) for criterion in self.criteria]


@dataclass(frozen=True)
class Slurm:
    """What each Slurm job asks for. Set the rest, such as `SBATCH_PARTITION`, in the environment.

    Attributes:
        minutes: The time limit. A job is requeued 90 seconds before it, and goes on from what it has stored.
        memory: Gigabytes of memory.
        gpus: How many GPUs.
        cores: How many cores.
    """

    minutes: int = 24 * 60
    memory: int = 16
    gpus: int = 0
    cores: int = 4

    def __post_init__(self) -> None:
        for name, least in (("minutes", 2), ("memory", 1), ("gpus", 0), ("cores", 1)):
            check_count(f"a Slurm job's {name}", getattr(self, name), least)
