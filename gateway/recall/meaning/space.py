"""Puts any model's vectors on one scale, and tells one model from another.

Some models give two unrelated sentences a cosine of 0.05, and others one of 0.75. What all sentences share is taken
off, so that one gate serves both. A model is known by its answer and not by its name, which a server may ignore.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

SAME_MODEL = 0.95  # the cosine of two answers for one text; processors and batches differ a little

# Unrelated sentences, whose mean stands for what all sentences share. Changing the first one outdates every vector.
PROBES = (
    "The lighthouse keeper wrote down the height of every tide.",
    "Can you tell me why the moon looks larger near the horizon?",
    "I left my umbrella on the tram last week.",
    "Please sort these invoices by their due date.",
    "My neighbour keeps bees on the roof.",
    "What is the difference between a frog and a toad?",
    "We agreed to paint the hallway green.",
    "The compiler warns about an unused variable.",
    "I would rather stand than sit at a concert.",
    "Write a limerick about a forgetful wizard.",
    "Copper conducts heat better than steel does.",
    "How do I get candle wax out of a tablecloth?",
    "The treaty was signed after six years of talks.",
    "I have never been any good at chess.",
    "Explain how a bill becomes a law.",
    "Our team lost the final on penalties.",
    "Which is heavier, a litre of milk or a litre of oil?",
    "The printer on the second floor is jammed again.",
    "I like novels that are told in letters.",
    "Give me three names for a flower shop.",
    "Interest is added to the account each quarter.",
    "Is it rude to leave a wedding early?",
    "The bread did not rise because the yeast was old.",
    "My cousin is learning to fly gliders.",
    "Translate this sign into Hungarian.",
    "Glaciers carve valleys with steep sides.",
    "I don't enjoy crowded museums.",
    "Why does the page load slowly on older phones?",
    "The nurse said that the swelling would go down.",
    "Help me plan a lesson on fractions.",
    "Thanks, that was just what I needed.",
    "Never leave the gate open at night.",
)


@dataclass(frozen=True)
class Space:
    """One model's vectors. Those of two spaces are never compared."""

    id: str
    model: str  # its name in the settings
    since: float  # rows from this time on are embedded as they come
    centre: Vectors
    landmark: Vectors  # the model's answer for the first probe
    is_built: bool = False  # earlier rows have been embedded too

    @classmethod
    def of(cls, id: str, model: str, since: float, probes: Vectors) -> "Space":
        """Make it from a model's answers for PROBES."""
        return cls(id, model, since, unit(probes).mean(axis=0), unit(probes[0]))

    def is_of(self, landmark: Vectors) -> bool:
        """Whether the model that gave this answer for the first probe is its own."""
        if landmark.shape != self.landmark.shape:
            return False
        return float(self.place(landmark) @ self.place(self.landmark)) >= SAME_MODEL

    def place(self, vectors: Vectors) -> Vectors:
        return unit(unit(vectors) - self.centre)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return scaled
