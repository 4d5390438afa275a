"""The processes that train one network together, as torchrun starts them. Without it, there is only this one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn
from torch.distributed.rendezvous import rendezvous

from sr360.tasks import Job, rank_and_size


@dataclass(frozen=True)
class Ranks:
    rank: int
    size: int
    device: str

    @property
    def leads(self) -> bool:
        """Only the leader writes files."""
        return self.rank == 0

    def total(self, value: float) -> float:
        """The sum over the ranks. Every member waits here for the others."""
        if self.size == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared)
        return float(shared)

    def share_buffers(self, model: nn.Module) -> None:
        """Gives every member the leader's batch-norm statistics."""
        for buffer in model.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, 0)


@contextmanager
def joined(job: Job) -> Iterator[Ranks]:
    rank, size = rank_and_size()
    if size > 1:
        if job.device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        # torchrun's store outlives this job, so each training keeps its keys apart.
        store, _, _ = next(rendezvous("env://"))
        ours = distributed.PrefixStore(job.outputs.name, store)  # type: ignore[attr-defined]
        distributed.init_process_group(
            "nccl" if job.device == "cuda" else "gloo", store=ours, rank=rank, world_size=size
        )
    yield Ranks(rank, size, job.device)
    if size > 1:
        distributed.barrier()
        distributed.destroy_process_group()
