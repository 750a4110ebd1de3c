/* Times Open MPI as native/collective/examples/time_all_reduce.rs times Firesteel. */

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCHES = 15 };

static int ascending(const void *a, const void *b) {
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

static double median_seconds(int count, int calls, int ranks) {
    uint64_t *values = malloc(count * sizeof *values);
    double seconds[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t expected = 1;
        for (int call = 0; call < calls; call++) expected *= ranks;
        for (int at = 0; at < count; at++) values[at] = 1;
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int call = 0; call < calls; call++)
            MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
        seconds[batch] = (MPI_Wtime() - start) / calls;
        for (int at = 0; at < count; at++)
            if (values[at] != expected) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    free(values);
    qsort(seconds, BATCHES, sizeof *seconds, ascending);
    return seconds[BATCHES / 2];
}

int main(int argc, char **argv) {
    const int bytes[] = {8 << 10, 256 << 10, 8 << 20}, calls[] = {2000, 200, 8};
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int size = 0; size < 3; size++) {
        double seconds = median_seconds(bytes[size] / 8, calls[size], ranks);
        if (rank == 0) printf("%d %.2f\n", bytes[size], 1e6 * seconds);
    }
    return MPI_Finalize();
}
