#include "cli/help/generate.h"
#include "cli/command.h"

static bool run_generate(struct pk_cli *cli, void *args, struct pk_error *err) {
    (void)args;
    static const struct {
        const char *name;
        void (*write)(struct pk_out *out);
    } kinds[] = {
        {"man", pk_generate_man}, {"bash", pk_generate_bash}, {"zsh", pk_generate_zsh}, {"fish", pk_generate_fish}};
    for (size_t i = 0; i < PK_COUNT(kinds); i++) {
        if (strcmp(pk_cli_operand(cli, 0), kinds[i].name) == 0) {
            kinds[i].write(cli->out);
            return true;
        }
    }
    return pk_fail(err, PK_E_USAGE, "choose one of man, bash, zsh and fish, not '%s'", pk_cli_operand(cli, 0));
}

const struct pk_command pk_command_generate = {
    .name = "generate",
    .operands = "man|bash|zsh|fish",
    .summary = "write the man page, or completions for a shell",
    .details = "An installed profkit has them already.",
    .examples = "profkit generate man | man -l -\nprofkit generate fish > ~/.config/fish/completions/profkit.fish",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_generate,
};
