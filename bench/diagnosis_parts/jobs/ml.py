"""Slow jobs of machine learning."""

from diagnosis_parts import cgroups, inputs, outside
from diagnosis_parts.records import Slow

LOADER = "{python} {programs}/train_loader.py"
FOREST = "{python} {programs}/forest.py"
SEARCH = "{python} {programs}/forest_search.py"
TOKENIZE = "sh -c 'exec \"$@\" shards/*' sh {python} {programs}/tokenize_texts.py"
MAPPED = "{python} {programs}/mapped_epochs.py samples.bin 22"

TORCH = inputs.imported("torch")
SKLEARN = inputs.imported("sklearn.ensemble")

JOBS = [
    Slow(
        name="torch_one_loader",
        cause="one DataLoader worker does all the augmentation",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH,),
        slow=f"{LOADER} 1 1 6000 120 64",
        fixed=f"{LOADER} 2 1 6000 120 64",
        kind="operator_bottleneck",
        names=("loader", "DataLoader", "pt_data_worker", "augment", "__getitem__"),
        also_helps={"serial": "a second worker uses the idle core"},
    ),
    Slow(
        name="torch_restarted_loaders",
        cause="the DataLoader starts its workers anew for each short epoch",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH,),
        slow=f"{LOADER} 1 200 64 0 512",
        fixed=f"{LOADER} 1 200 64 0 512 persistent",
        fixed_cores=1,
        kind="process_churn",
        names=("loader", "DataLoader", "pt_data_worker", "train_loader.py"),
    ),
    Slow(
        name="torch_many_threads",
        cause="PyTorch is told to use 128 threads",
        third_party=True,
        needs=("torch",),
        set_up=(TORCH,),
        slow="{python} {programs}/train_threads.py 128 400",
        fixed="{python} {programs}/train_threads.py 2 400",
        kind="oversubscribed",
        names=("main", "python3", "train_threads.py", "fit"),
    ),
    Slow(
        name="eager_imports",
        cause="a tool imports large libraries that its command never uses",
        third_party=True,
        needs=("torch", "pandas", "sklearn"),
        set_up=(
            TORCH,
            inputs.imported("pandas", "sklearn.ensemble", "sklearn.manifold", "scipy.signal"),
            inputs.text("samples.bin", 160),
        ),
        slow="{python} {programs}/model_tool.py eager samples.bin",
        fixed="{python} {programs}/model_tool.py lazy samples.bin",
        fixed_cores=1,
        kind="startup_bound",
        names=("main", "python3", "model_tool.py", "torch", "sklearn", "pandas", "scipy"),
    ),
    Slow(
        name="forest_one_job",
        cause="a random forest is fitted with scikit-learn's default of one job",
        third_party=True,
        needs=("sklearn",),
        set_up=(SKLEARN,),
        slow=f"{FOREST} 1 120",
        fixed=f"{FOREST} 2 120",
        kind="serial",
        names=("main", "python3", "forest.py", "fit", "_parallel_build_trees"),
    ),
    Slow(
        name="forest_in_quota",
        cause="two threads fit a forest under a quota of 0.8 cores",
        third_party=True,
        needs=("sklearn",),
        set_up=(SKLEARN, cgroups.cpu_quota(0.8, 4)),
        slow=f"{FOREST} 2 100",
        fixed=f"{FOREST} 2 100",
        kind="cpu_throttled",
        names=("main", "python3", "forest.py", "{cgroup}", "quota", "CPU limit"),
    ),
    Slow(
        name="joblib_long_task",
        cause="one of joblib's tasks has most of the trees",
        third_party=True,
        needs=("sklearn",),
        set_up=(SKLEARN,),
        slow=f"{SEARCH} 5 5 5 105",
        fixed=f"{SEARCH} 30 30 30 30",
        kind="straggler",
        names=("worker", "workers", "LokyProcess", "loky", "joblib", "fit_forest", "fit"),
        also_helps={"serial": "splitting the long task uses the idle core"},
    ),
    Slow(
        name="remote_samples",
        cause="each sample comes from a server that takes 60 ms to answer",
        third_party=True,
        needs=("numpy",),
        set_up=(outside.web_server,),
        slow="{python} {programs}/remote_samples.py {url}/60 50",
        fixed="{python} {programs}/remote_samples.py page.txt 50",
        fixed_cores=1,
        kind="network_bound",
        names=("{peer}", "fetch_sample"),
    ),
    Slow(
        name="mapped_set_in_small_cgroup",
        cause="a mapped data set of 160 MB is read again and again under a limit of 96 MiB",
        third_party=True,
        needs=("numpy",),
        set_up=(
            inputs.real_disk,
            inputs.imported("numpy"),
            inputs.text("samples.bin", 160),
            inputs.uncached("samples.bin"),
            cgroups.memory_limit(96, 1024),
        ),
        slow=MAPPED,
        fixed=MAPPED,
        fixed_cores=1,
        kind="memory_thrashing",
        names=("main", "python3", "mapped_epochs.py", "run_epochs", "samples.bin", "{cgroup}"),
        also_helps={"near_memory_limit": "a higher limit is the fix"},
    ),
    Slow(
        name="tokenizer_threads",
        cause="two threads tokenize in pure Python",
        third_party=False,
        set_up=(inputs.texts("shards", [1] * 40),),
        slow=f"{TOKENIZE} threads",
        fixed=f"{TOKENIZE} processes",
        kind="gil_contention",
        names=("main", "python3", "tokenize_texts.py", "count_pairs", "ThreadPoolExecutor"),
    ),
]
