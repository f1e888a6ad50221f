"""Two ranks trade a number. With "receive-first", each waits for the other to send."""

import importlib
import sys

MPI = importlib.import_module("mpi4py.MPI")  # so that type checks pass with and without it


def trade(sends_first: bool) -> None:
    world = MPI.COMM_WORLD
    peer = 1 - world.rank
    if sends_first:
        world.Send(bytes(8), dest=peer)
    world.Recv(bytearray(8), source=peer)
    if not sends_first:
        world.Send(bytes(8), dest=peer)


if __name__ == "__main__":
    trade(MPI.COMM_WORLD.rank == 0 and sys.argv[1] != "receive-first")
