"""Everything that decides the result of a sweep."""

from dataclasses import dataclass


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

    def runs(self) -> list[tuple[str, int]]:
        """Each run's criterion and seed. Seeds come outermost, so that a sweep that is cut short is balanced."""
        return [(criterion, self.first_seed + i) for i in range(self.seeds) for criterion in self.criteria]
