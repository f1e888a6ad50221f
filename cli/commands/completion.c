/* Scripts that complete the command's words in a shell, from the tables that --help prints. */
#include "cli/commands/commands.h"
#include "config/words.h"
#include "export/formats.h"

static bool takes_path(const struct flag *flag)
{
    return flag->value && word_is_one_of(span_from(flag->value), "file|dir|path|out|trace");
}

static void add_commands(struct buffer *out)
{
    for (const struct command *const *each = commands; *each; each++)
        buffer_printf(out, "%s%s", each == commands ? "" : " ", (*each)->name);
}

static void add_choices(struct buffer *out, const struct flag *flag)
{
    for (const struct format *format = formats; strcmp(flag->name, "format") == 0 && format->name;
         format++)
        buffer_printf(out, "%s ", format->name);
    for (enum scope scope = 0; strcmp(flag->name, "scope") == 0 && scope < SCOPE_COUNT; scope++)
        buffer_printf(out, "%s ", scope_names[scope]);
    for (enum wait_state state = 0; strcmp(flag->name, "state") == 0 && state < WAIT_STATE_COUNT;
         state++)
        buffer_printf(out, "%s ", wait_kinds[state].name);
    if (strcmp(flag->name, "inspect") == 0)
        buffer_add_text(out, "off waits all ");
}

/* For inside single quotes, and in zsh, brackets. */
static void add_help(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_add_char(out, (char)(strchr("'\\[]", *text) ? '"' : *text));
}

/* The named commands come first, since sampling is what is left. */
static void add_each(struct buffer *out, void (*add)(struct buffer *, const struct command *))
{
    for (const struct command *const *each = commands; *each; each++)
        add(out, *each);
    add(out, &sample_command);
}

static void add_bash_case(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "    %s)\n        flags='--help", command->name ? command->name : "*");
    for (const struct flag *flag = command->flags; flag->name; flag++)
        buffer_printf(out, " --%s", flag->name);
    buffer_add_text(out, "'\n        case $before in\n");
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        if (!flag->value)
            continue;
        buffer_printf(out, "        --%s", flag->name);
        if (flag->letter)
            buffer_printf(out, "|-%c", flag->letter);
        if (takes_path(flag)) {
            buffer_add_text(out, ") return ;;\n");
            continue;
        }
        buffer_add_text(out, ") _mssample_offer '");
        add_choices(out, flag);
        buffer_add_text(out, "'; return ;;\n");
    }
    buffer_add_text(out, "        esac ;;\n");
}

static void write_bash(struct buffer *out)
{
    buffer_add_text(out, "_mssample_offer() {\n"
                         "    compopt +o default 2>/dev/null\n"
                         "    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$word\")\n"
                         "}\n"
                         "_mssample() {\n"
                         "    local word=$2 before=$3 flags i\n"
                         "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
                         "        [[ ${COMP_WORDS[i]} == -- ]] || continue\n"
                         "        if declare -F _command_offset >/dev/null; then\n"
                         "            _command_offset $((i + 1))\n"
                         "        elif ((i + 1 == COMP_CWORD)); then\n"
                         "            mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
                         "        fi\n"
                         "        return\n"
                         "    done\n"
                         "    case ${COMP_WORDS[1]} in\n");
    add_each(out, add_bash_case);
    buffer_add_text(out, "    esac\n"
                         "    if [[ $word == -* ]]; then\n"
                         "        _mssample_offer \"$flags\"\n"
                         "    elif ((COMP_CWORD == 1)); then\n"
                         "        _mssample_offer '");
    add_commands(out);
    buffer_add_text(out, "'\n    fi\n}\ncomplete -o default -F _mssample mssample\n");
}

static void add_zsh_case(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "    %s) %s_arguments --help", command->name ? command->name : "*",
                  command->name ? "shift words; ((CURRENT--)); " : "");
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        if (flag->letter)
            buffer_printf(out, " \\\n        '*'{-%c,--%s}'[", flag->letter, flag->name);
        else
            buffer_printf(out, " \\\n        '*--%s[", flag->name);
        add_help(out, flag->help);
        buffer_add_text(out, !flag->value ? "]" : takes_path(flag) ? "]:file:_files" : "]:value:(");
        add_choices(out, flag);
        buffer_add_text(out, flag->value && !takes_path(flag) ? ")'" : "'");
    }
    buffer_add_text(out, command->name ? " '*:file:_files" : " '1:command:(");
    if (!command->name)
        add_commands(out);
    buffer_add_text(out, command->name ? "' ;;\n" : ")' ;;\n");
}

static void write_zsh(struct buffer *out)
{
    buffer_add_text(out, "#compdef mssample\n"
                         "_mssample() {\n"
                         "    local dashes=${words[(i)--]}\n"
                         "    if ((dashes < CURRENT)); then\n"
                         "        shift $dashes words; ((CURRENT -= dashes)); _normal; return\n"
                         "    fi\n"
                         "    case ${${words[1,CURRENT-1]}[2]} in\n");
    add_each(out, add_zsh_case);
    buffer_add_text(out, "    esac\n}\n"
                         "if [[ $funcstack[1] == _mssample ]]; then _mssample \"$@\"; "
                         "else compdef _mssample mssample; fi\n");
}

static void add_fish_flags(struct buffer *out, const struct command *command)
{
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        buffer_printf(out, "complete -c mssample -n '%s__fish_seen_subcommand_from ",
                      command->name ? "" : "not ");
        if (command->name)
            buffer_add_text(out, command->name);
        else
            add_commands(out);
        buffer_printf(out, "' -l %s", flag->name);
        if (flag->letter)
            buffer_printf(out, " -s %c", flag->letter);
        buffer_add_text(out, !flag->value ? " -a '" : takes_path(flag) ? " -r -a '" : " -x -a '");
        add_choices(out, flag);
        buffer_add_text(out, "' -d '");
        add_help(out, flag->help);
        buffer_add_text(out, "'\n");
    }
}

static void write_fish(struct buffer *out)
{
    buffer_add_text(out, "complete -c mssample -l help\n"
                         "complete -c mssample -n 'test (count (commandline -opc)) = 1' -f -a '");
    add_commands(out);
    buffer_add_text(out, "'\n");
    add_each(out, add_fish_flags);
}

static int run(const struct arguments *arguments)
{
    static const char *const shells[] = {"bash", "zsh", "fish"};
    static void (*const writers[])(struct buffer *) = {write_bash, write_zsh, write_fish};
    struct buffer script = {0};

    for (size_t i = 0; arguments->operand_count == 1 && i < COUNT_OF(shells); i++) {
        if (strcmp(arguments->operands[0], shells[i]) == 0) {
            writers[i](&script);
            return command_print(&script);
        }
    }
    return command_refuse("completion takes one of bash, zsh and fish");
}

const struct command completion_command = {
    .name = "completion",
    .usage = "  mssample completion (bash | zsh | fish)\n",
    .about = "Prints a script that completes mssample's words in that shell.",
    .examples = "  source <(mssample completion bash)\n"
                "  mssample completion fish > ~/.config/fish/completions/mssample.fish\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
