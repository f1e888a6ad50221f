/* Every export format, once. The config's check, export's help and the exporters' table follow from
 * these rows. It lies here because the config must know the names.
 *
 * FORMAT(name, its function in export/, optional fields of struct format...)
 * No include guard: each user defines FORMAT first. */

/* clang-format off */
FORMAT("json", window_write_json,)
FORMAT("msgpack", window_write_msgpack, .is_binary = true)
FORMAT("csv", csv_write,)
FORMAT("jsonl", jsonl_write, .has_events = true, .dump_kind = DUMP_LINES)
FORMAT("perfetto", perfetto_write, .has_events = true)
FORMAT("folded", folded_write,)
FORMAT("prometheus", prometheus_write, .extension = "prom", .dump_kind = DUMP_NEWEST, .file_name = "mssample-{rank}.prom")
FORMAT("mindspore", mindspore_write, .dump_kind = DUMP_WHOLE, .file_name = "minddata_cpu_utilization_{rank}.json", .is_private = true)
FORMAT("html", html_write, .has_events = true, .dump_kind = DUMP_WHOLE, .file_name = "mssample-{rank}.html")
/* clang-format on */
