#include "config/builtin.h"

const char builtin_operators_yaml[] =
    "# The built-in rules, which are tried after a config's own. An operator of the same name\n"
    "# in a config replaces them, and `builtin_operators: off` drops them all.\n"
    "operators:\n"
    "  # PyTorch\n"
    "  - {name: loader, match: {process: pt_data_worker}}\n"
    "  - {name: pin_memory, match: {thread: pt_data_pin}}\n"
    "  - {name: autograd, match: {thread: 'pt_autograd_*'}}\n"
    "  # Older versions don't name their workers. They catch SIGBUS, and their parent SIGCHLD.\n"
    "  - name: loader\n"
    "    match:\n"
    "      process: &python ['python*', 'ipython*', '*.py', pt_main_thread]\n"
    "      forked: true\n"
    "      parent: *python\n"
    "      library: &torch '*/libtorch_python.so*'\n"
    "      catches: 7\n"
    "  - {name: loader, match: {interpreter: 'python*', forked: true, library: *torch, catches: "
    "7}}\n"
    "  - name: loader\n"
    "    match:\n"
    "      process: *python\n"
    "      cmdline: &spawned '*multiprocessing*spawn_main*'\n"
    "      library: *torch\n"
    "      parent_catches: 17\n"
    "  # multiprocessing and joblib: their own servers, then workers by fork, forkserver or spawn\n"
    "  - name: multiprocessing\n"
    "    match:\n"
    "      process: *python\n"
    "      forked: false\n"
    "      cmdline:\n"
    "        - '*multiprocessing.resource_tracker*'\n"
    "        - '*multiprocessing.forkserver*'\n"
    "        - '*loky.backend.resource_tracker*'\n"
    "  - {name: workers, match: {process: *python, forked: true, parent: *python}}\n"
    "  - {name: workers, match: {process: *python, cmdline: [*spawned, '*loky.backend.popen_*']}}\n"
    "  - {name: workers, match: {interpreter: 'python*', forked: true}}\n"
    "  # The thread that runs a Python program\n"
    "  - {name: main, match: {process: *python, main_thread: true}}\n"
    "  - {name: main, match: {interpreter: 'python*', main_thread: true}}\n";

int builtin_operators_load(struct config *rules)
{
    config_init(rules);
    int status = config_parse(rules, span_from(builtin_operators_yaml), "the built-in rules");
    for (size_t i = 0; i < rules->operator_count; i++)
        rules->operators[i].id = -1;
    return status;
}

bool builtin_operator_applies(const struct config *config, const struct operator_rule *rule)
{
    for (size_t i = 0; i < config->operator_count; i++)
        if (strcmp(config->operators[i].name, rule->name) == 0)
            return false;
    return config->builtin_operators;
}

bool builtin_operator_is_loader(const struct operator_rule *rule)
{
    return strcmp(rule->name, "loader") == 0;
}
