/* Finds the command, gives it its arguments and its output, and turns the outcome into an exit status. */
#include "cli/help/help.h"
#include "cli/output.h"
#include "db/store.h"
#include "ingest/import.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { EXIT_ERROR = 2 };

static bool find_command(const char *name, const struct pk_command **command, struct pk_error *err) {
    struct pk_suggestion suggestion = {.typed = name};
    for (size_t i = 0; (*command = pk_command_at(i)); i++) {
        if (strcmp((*command)->name, name) == 0)
            return true;
        pk_suggestion_offer(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        return pk_fail(err, PK_E_USAGE, "there is no command '%s'. Did you mean '%s'?", name, suggestion.best);
    if (access(name, R_OK) == 0)
        return pk_fail(err, PK_E_USAGE, "there is no command '%s'. To look at that file, try `profkit top %s`.", name,
                       name);
    return pk_fail(err, PK_E_USAGE, "there is no command '%s'. `profkit --help` lists them.", name);
}

static bool check_operands(const struct pk_command *command, const pk_string_list *operands, struct pk_error *err) {
    if (operands->count >= command->min_operands && operands->count <= command->max_operands)
        return true;
    if (operands->count > command->max_operands)
        pk_error_set(err, PK_E_USAGE, "'%s' is one operand too many", operands->items[command->max_operands]);
    else
        pk_error_set(err, PK_E_USAGE, "an operand is missing");
    pk_error_append(err, ". Usage: profkit %s %s", command->name, command->operands ? command->operands : "");
    return false;
}

static const char *store_path(const struct pk_common_args *common) {
    const char *path = common->db ? common->db : getenv("PROFKIT_DB");
    return path && *path ? path : "profkit.db";
}

static bool run_command(const struct pk_command *command, char **words, struct pk_output *output, int *status,
                        struct pk_error *err) {
    void *args = pk_array_alloc(1, command->args_bytes + 1);
    if (!args)
        return pk_fail_memory(err);
    struct pk_cli cli = {.out = &output->out};
    struct pk_common_args common = {0};
    struct pk_syntax syntax;
    pk_syntax_init(&syntax, command, args, &common, &cli.import);
    bool ok = pk_parse(&syntax, words, &cli.operands, err);
    cli.store_path = store_path(&common);
    if (ok && common.help)
        pk_help_command(&output->out, command);
    else
        ok = ok && check_operands(command, &cli.operands, err) &&
             pk_output_check_spares_store(common.output, cli.store_path, err) &&
             pk_output_open(output, command, &common, &cli.style, err) && command->run(&cli, args, err);
    *status = cli.status;
    pk_store_close(cli.store);
    pk_syntax_fini(&syntax);
    pk_import_options_fini(&cli.import);
    pk_vec_free(&cli.operands);
    free(args);
    return ok;
}

/* Moves the command in front of a --db that was given before it. */
static void hoist_command(char **words) {
    size_t at = strcmp(words[0], "--db") == 0 && words[1] ? 2 : strncmp(words[0], "--db=", 5) == 0;
    char *command = words[at];
    if (command) {
        memmove(words + 1, words, at * sizeof *words);
        words[0] = command;
    }
}

static bool dispatch(char **words, struct pk_output *output, int *status, struct pk_error *err) {
    const struct pk_command *command;
    if (!words[0]) {
        output->out.fd = STDERR_FILENO;
        pk_help_overview(&output->out);
        *status = EXIT_ERROR;
        return true;
    }
    hoist_command(words);
    if (pk_is_choice("--version|-V|version", words[0])) {
        pk_help_version(&output->out);
    } else if (!pk_is_choice("--help|-h|help", words[0])) {
        return find_command(words[0], &command, err) && run_command(command, words + 1, output, status, err);
    } else if (!words[1]) {
        pk_help_overview(&output->out);
    } else {
        if (!find_command(words[1], &command, err))
            return false;
        pk_help_command(&output->out, command);
    }
    return true;
}

static void do_nothing(int signo) {
    (void)signo;
}

int main(int argc, char **argv) {
    /* Passing the file size limit becomes a failed write. Unlike SIG_IGN, a handler does not reach recorded programs.
     */
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
    pk_malloc_tune();
    struct pk_output output = {.out = pk_out_to_fd(STDOUT_FILENO)};
    struct pk_error err = {0};
    int status = 0;
    bool ok = dispatch(argv + (argc > 0), &output, &status, &err) && pk_output_commit(&output, &err);
    if (!ok && output.out.failure != EPIPE)
        pk_cli_say("profkit: %s", err.text);
    pk_output_close(&output);
    return ok ? status : EXIT_ERROR;
}
