#include "config/match.h"

#include "base/text.h"

/* Takes one NAME=value. An entry with no NUL after it was cut, and is left. */
static bool next_env_entry(struct span *env, struct span *entry, struct span *name)
{
    while (span_next_field(env, '\0', entry) && env->at != entry->at + entry->len) {
        const char *equals = memchr(entry->at, '=', entry->len);
        if (equals) {
            *name = span_of(entry->at, (size_t)(equals - entry->at));
            return true;
        }
    }
    return false;
}

bool env_find(struct span env, struct span name, struct span *value)
{
    for (struct span entry, found; name.len && next_env_entry(&env, &entry, &found);) {
        if (found.len == name.len && memcmp(found.at, name.at, name.len) == 0) {
            *value = span_of(entry.at + name.len + 1, entry.len - name.len - 1);
            return true;
        }
    }
    return false;
}

static bool env_holds(const struct strings *globs, struct span env)
{
    for (size_t i = 0; i < globs->count; i++) {
        bool has_value = strchr(globs->items[i], '=');
        for (struct span rest = env, entry, name; next_env_entry(&rest, &entry, &name);)
            if (glob_matches_span(globs->items[i], has_value ? entry : name))
                return true;
    }
    return globs->count == 0;
}

static bool globs_hold(const struct strings *globs, const char *text,
                       bool (*matches)(const char *, const char *))
{
    for (size_t i = 0; text && i < globs->count; i++)
        if (matches(globs->items[i], text))
            return true;
    return globs->count == 0;
}

static bool integers_hold(const struct integers *integers, int64_t value)
{
    for (size_t i = 0; i < integers->count; i++)
        if (integers->items[i] == value)
            return true;
    return integers->count == 0;
}

static bool tristate_holds(enum tristate wanted, bool value)
{
    return wanted == TRI_ANY || (wanted == TRI_YES) == value;
}

static bool libraries_hold(const struct strings *globs, struct span paths)
{
    for (struct span path; globs->count && span_next_line(&paths, &path);)
        for (size_t i = 0; i < globs->count; i++)
            if (glob_matches_span(globs->items[i], path))
                return true;
    return globs->count == 0;
}

bool match_identity(const struct match *match, const struct process_facts *process)
{
    return integers_hold(&match->pid, process->pid) &&
           integers_hold(&match->depth, process->depth) &&
           tristate_holds(match->forked, process->forked) &&
           globs_hold(&match->process, process->name, glob_matches_task_name) &&
           globs_hold(&match->parent, process->parent_name, glob_matches_task_name);
}

bool match_cmdline(const struct match *match, const struct process_facts *process)
{
    return globs_hold(&match->cmdline, process->cmdline, glob_matches);
}

bool match_interpreter(const struct match *match, const struct process_facts *process)
{
    return globs_hold(&match->interpreter, process->interpreter, glob_matches);
}

static bool signals_hold(const struct integers *signals, uint64_t caught)
{
    for (size_t i = 0; i < signals->count; i++)
        if (caught >> (signals->items[i] - 1) & 1)
            return true;
    return signals->count == 0;
}

bool match_needs_signals(const struct match *match)
{
    return match->catches.count || match->parent_catches.count;
}

bool match_signals(const struct match *match, const struct process_facts *process)
{
    return signals_hold(&match->catches, process->caught) &&
           signals_hold(&match->parent_catches, process->parent_caught);
}

bool match_process(const struct match *match, const struct process_facts *process)
{
    return match_identity(match, process) && match_interpreter(match, process) &&
           match_cmdline(match, process) && env_holds(&match->env, process->env) &&
           libraries_hold(&match->library, process->libraries);
}

bool match_thread(const struct match *match, int pid, int tid, const char *name)
{
    return integers_hold(&match->tid, tid) && tristate_holds(match->main_thread, tid == pid) &&
           globs_hold(&match->thread, name, glob_matches_task_name);
}

bool match_selects_threads(const struct match *match)
{
    return match->thread.count || match->tid.count || match->main_thread != TRI_ANY;
}

bool rule_needs_env(const struct operator_rule *rule)
{
    return rule->is_template || rule->match.env.count;
}

bool rule_expand_name(const struct operator_rule *rule, struct span env,
                      char name[OPERATOR_NAME_MAX + 1])
{
    char raw[OPERATOR_NAME_MAX + 4]; /* a character that is cut here would not have fitted */
    size_t len = 0;

    for (struct span rest = span_from(rule->name); rest.len;) {
        struct span piece = span_of(rest.at, 1), variable;
        if (!span_skip_prefix(&rest, "{env:"))
            span_take(&rest, 1);
        else if (!span_next_field(&rest, '}', &variable) || !env_find(env, variable, &piece))
            return false;
        size_t fits = piece.len < sizeof raw - len ? piece.len : sizeof raw - len;
        memcpy(raw + len, piece.at, fits);
        len += fits;
    }
    text_clean(span_of(len ? raw : "", len), name, OPERATOR_NAME_MAX + 1);
    return true;
}
