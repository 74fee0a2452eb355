/* Preloaded into one process, this makes it the first of four ranks, and sends its halos back to itself.
   It tells steps by their LOOPBACK_STEP_BYTES, times some, prints the seconds of one, and ends the process. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RANKS = 4, FIRST_STEP = 20, STEPS = 200 };

int MPI_Comm_size(MPI_Comm group, int *size) {
  *size = RANKS;
  return MPI_SUCCESS;
}

int MPI_Irecv(void *bytes, int count, MPI_Datatype type, int from, int tag, MPI_Comm group, MPI_Request *request) {
  return PMPI_Irecv(bytes, count, type, 0, tag, group, request);
}

int MPI_Isend(const void *bytes, int count, MPI_Datatype type, int to, int tag, MPI_Comm group, MPI_Request *request) {
  static double steps, sent, began;
  if (steps < FIRST_STEP) began = MPI_Wtime();
  if (steps >= FIRST_STEP + STEPS) {
    printf("%g\n", (MPI_Wtime() - began) / STEPS);
    fflush(stdout);
    _exit(0);
  }
  sent += count;
  steps = sent / atof(getenv("LOOPBACK_STEP_BYTES"));
  return PMPI_Isend(bytes, count, type, 0, tag, group, request);
}
