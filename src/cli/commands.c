#include "cli/command.h"

extern const struct pk_command pk_command_import, pk_command_record, pk_command_runs, pk_command_info, pk_command_tag,
    pk_command_rm, pk_command_sql, pk_command_top, pk_command_tree, pk_command_callers, pk_command_list,
    pk_command_flame, pk_command_timeline, pk_command_hist, pk_command_diff, pk_command_compare, pk_command_trend,
    pk_command_report, pk_command_export, pk_command_generate, pk_command_graph, pk_command_browse;

/* In the order of the help. */
static const struct pk_command *const commands[] = {
    &pk_command_import,  &pk_command_record,   &pk_command_info,    &pk_command_top,   &pk_command_tree,
    &pk_command_callers, &pk_command_list,     &pk_command_flame,   &pk_command_graph, &pk_command_timeline,
    &pk_command_hist,    &pk_command_diff,     &pk_command_compare, &pk_command_trend, &pk_command_report,
    &pk_command_browse,  &pk_command_export,   &pk_command_runs,    &pk_command_tag,   &pk_command_rm,
    &pk_command_sql,     &pk_command_generate,
};

const struct pk_command *pk_command_at(size_t index) {
    return index < PK_COUNT(commands) ? commands[index] : NULL;
}
