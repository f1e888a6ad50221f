#include "cluster/intake.h"

void gpus_take(struct gpu_use *use, const struct entity *entity)
{
    use->gpus |= (uint64_t)max64(0, entity_number(entity, A_GPU_DEVICES));
    if (entity_total(entity, M_GPU_USE) >= use->busy_us) {
        use->busy_us = entity_total(entity, M_GPU_USE);
        use->known_us = entity_total(entity, M_GPU_USE_KNOWN);
    }
    use->peak_bytes = max64(use->peak_bytes, entity_total(entity, M_GPU_HELD));
}

/* CUDA numbers a process's devices in its own way. Only the UUID ties one to the host's. */
void gpus_store(struct database *database, int64_t rank, const struct gpu_use *use,
                const struct store *store)
{
    for (int64_t id = 0; id < GPUS_MAX; id++) {
        const struct entity *gpu = use->gpus >> id & 1 ? store_find(store, SCOPE_GPU, id) : NULL;
        if (use->devices >> id & 1)
            database_run(database, "INSERT OR IGNORE INTO devices (rank, device) VALUES (?, ?)",
                         VALUES({rank}, {id}));
        if (gpu)
            database_run(database,
                         "INSERT INTO devices (rank, uuid, gpu) VALUES (?1, ?2, ?3)"
                         " ON CONFLICT (rank, uuid) DO UPDATE SET gpu = ?3",
                         VALUES({rank}, {.text = gpu->is.name}, {id}));
    }
    if (use->gpus)
        database_run(database,
                     "UPDATE ranks SET gpu_percent = 100.0 * ? / ?, gpu_peak_bytes = ?"
                     " WHERE rank = ?",
                     VALUES({use->busy_us}, {use->known_us}, {use->peak_bytes}, {rank}));
}
