/* The sections of a summary, in the order that both its JSON and its text have them.
 *
 * SECTION(writer of JSON, writer of text). No include guard: each user defines SECTION first. */

SECTION(summary_run_json, summary_headline_text)
SECTION(summary_findings_json, summary_findings_text)
SECTION(summary_wall_time_json, summary_wall_time_text)
SECTION(summary_rows_json, summary_rows_text)
SECTION(summary_gpus_json, summary_gpus_text)
SECTION(summary_devices_json, summary_devices_text)
SECTION(summary_events_json, summary_events_text)
SECTION(summary_mpi_json, summary_mpi_text)
SECTION(summary_notes_json, summary_notes_text)
SECTION(summary_request_json, summary_request_text)
