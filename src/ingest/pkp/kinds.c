/* What the importer does with each kind of record, and the parts of it that keep state of their own. */
#include "ingest/pkp/memory.h"
#include "ingest/pkp/outside.h"
#include "ingest/pkp/pkp.h"

const struct pkp_kind_row pkp_kinds[UINT8_MAX + 1] = {
    [PKP_IMAGE] = {.survey = pkp_survey_image, .replay = pkp_replay_fork},
    [PKP_END] = {.survey = pkp_survey_end},
    [PKP_THREAD] = {.replay = pkp_replay_thread},
    [PKP_THREAD_NAME] = {.survey = pkp_survey_thread_name},
    [PKP_CONTEXT] = {.replay = pkp_replay_context},
    [PKP_MODULE] = {.replay = pkp_define},
    [PKP_FRAME] = {.survey = pkp_survey_frame, .replay = pkp_define},
    [PKP_STACK] = {.replay = pkp_define},
    [PKP_ORIGIN] = {.replay = pkp_define},
    [PKP_TICK] = {.survey = pkp_survey_tick, .replay = pkp_replay_tick},
    [PKP_ALLOC] = {.survey = pkp_survey_alloc, .replay = pkp_replay_bytes},
    [PKP_GROW] = {.replay = pkp_replay_bytes},
    [PKP_PROMOTE] = {.replay = pkp_replay_promote},
    [PKP_FREE] = {.replay = pkp_replay_free},
    [PKP_COUNTER] = {.replay = pkp_replay_counter},
    [PKP_MARK] = {.replay = pkp_replay_mark},
    [PKP_RSS] = {.replay = pkp_replay_rss},
    [PKP_WAIT] = {.survey = pkp_survey_wait, .replay = pkp_replay_wait},
    [PKP_KERNEL_CPU] = {.survey = pkp_survey_kernel_cpu, .replay = pkp_replay_kernel_cpu},
    [PKP_TREE_CPU] = {.survey = pkp_survey_tree_cpu, .of_recording = true},
    [PKP_TITLE] = {.survey = pkp_survey_title},
    [PKP_STILL_RUNNING] = {.survey = pkp_survey_still_running},
    [PKP_LOCK] = {.replay = pkp_replay_lock},
    [PKP_LOCK_WAIT] = {.replay = pkp_replay_lock_wait},
    [PKP_LOCK_RELEASE] = {.replay = pkp_replay_lock_release},
    [PKP_BLOCK] = {.survey = pkp_survey_alloc, .replay = pkp_replay_block},
    [PKP_BLOCK_FREE] = {.replay = pkp_replay_block_free},
    [PKP_BLOCK_KEPT] = {.survey = pkp_survey_block_kept},
    [PKP_OUTSIDE] = {.survey = pkp_survey_outside, .of_recording = true},
    [PKP_KERNEL] = {.survey = pkp_survey_kernel, .of_recording = true},
    [PKP_TOUCH] = {.replay = pkp_replay_touch},
    [PKP_UNSAMPLED] = {.replay = pkp_replay_unsampled, .of_recording = true},
    [PKP_MISSED] = {.survey = pkp_survey_missed, .of_recording = true},
    [PKP_UNREAD_INTERPRETER] = {.replay = pkp_replay_unread_interpreter},
    [PKP_MAP] = {.replay = pkp_replay_map},
    [PKP_UNMAP] = {.replay = pkp_replay_unmap},
    [PKP_AREA] = {.replay = pkp_replay_area},
    [PKP_PAGES] = {.replay = pkp_replay_pages},
    [PKP_LOOK] = {.survey = pkp_survey_look, .replay = pkp_replay_look},
    [PKP_LOST] = {.survey = pkp_survey_lost, .replay = pkp_replay_lost},
    [PKP_SUPPRESSION] = {.survey = pkp_survey_suppression, .of_recording = true},
    [PKP_KEPT_FILE] = {.survey = pkp_survey_kept_file, .of_recording = true},
    [PKP_KEPT_PIECE] = {.survey = pkp_survey_kept_piece, .of_recording = true},
};

// clang-format off
const struct pkp_part *const pkp_parts[] = {
    &pkp_part_definitions,
    &pkp_part_kept,
    &pkp_part_outside,
    &pkp_waits_part,
    &pkp_unseen_part,
    &pkp_locks_part,
    &pkp_memory_part,
    NULL,
};
// clang-format on
