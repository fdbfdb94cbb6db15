"""Trains a small model of molecules' energies on their forces, which takes second derivatives.

    pip install path/to/segops && python3 train_forces.py

It trains twice, on a GPU if there is one, and checks that both runs end with the same bits.
"""

import sys

import torch
from torch import Tensor

import segops

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Batch:
    """Random molecules, with every pair of a molecule's atoms, in no order."""

    def __init__(self, molecules: int) -> None:
        sizes = torch.randint(2, 12, (molecules,))
        owner = torch.repeat_interleave(sizes)
        pairs = ((owner[:, None] == owner) & ~torch.eye(len(owner), dtype=torch.bool)).nonzero()
        first, second = pairs[torch.randperm(len(pairs))].to(DEVICE).T
        self.positions = torch.randn(len(owner), 3).to(DEVICE).requires_grad_()
        # Each is grouped once, for every call and every backward pass.
        self.molecules = segops.Segments.from_lengths(sizes.to(DEVICE))
        self.first = segops.Segments.from_ids(first, len(owner))
        self.second = segops.Segments.from_ids(second, len(owner))

    def distances(self) -> Tensor:
        ends = [segops.broadcast(self.positions, atoms) for atoms in (self.first, self.second)]
        return (ends[0] - ends[1]).square().sum(1, keepdim=True).sqrt()

    def energies_and_forces(self, of_pairs: Tensor) -> tuple[Tensor, Tensor]:
        energies = segops.sum(segops.sum(of_pairs, self.first), self.molecules)
        (slopes,) = torch.autograd.grad(energies.sum(), self.positions, create_graph=True)
        return energies, -slopes


def train() -> list[float]:
    torch.manual_seed(1)
    batch = Batch(40)
    wanted = [t.detach() for t in batch.energies_and_forces(batch.distances().neg().exp())]
    model = torch.nn.Sequential(torch.nn.Linear(1, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1))
    optimiser = torch.optim.Adam(model.to(DEVICE).parameters(), lr=0.02)
    losses = []
    for _ in range(200):
        energies, forces = batch.energies_and_forces(model(batch.distances()))
        loss = (energies - wanted[0]).square().mean() / 100 + (forces - wanted[1]).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    once, again = train(), train()
    print(f"on the {DEVICE}, the loss fell from {once[0]:.3g} to {once[-1]:.3g}")
    print("a second run had", "the same bits" if once == again else "other bits")
    sys.exit(once != again or not once[-1] < once[0] / 20)
