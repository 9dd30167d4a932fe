#include <fcntl.h>
#include <sqlite3.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/record.h"
#include "common/text.h"
#include "report/export/export.h"
#include "report/render/render.h"

#define SCHEMA_VERSION 2
#define APPLICATION_ID 0x616a6c31
#define BUSY_TIMEOUT_MS 30000

static const char schema[] = {
#include "schema.sql.inc"
	0,
};

/* What brings the tables of version 1 to those of schema.sql. */
static const char from_version_1[] =
        "ALTER TABLE runs ADD user TEXT; ALTER TABLE runs ADD machine TEXT;"
        "ALTER TABLE runs ADD severity TEXT; ALTER TABLE runs ADD digest TEXT;"
        "UPDATE runs SET severity = (SELECT severity FROM findings WHERE run = runs.run AND rank = 1);";

static const char *const content_fields[] = {
	"", "user_text", "reply", "tool_calls", "text", "request_headers", "response_headers", "env",
};

/* Rows for one table. It fails stickily, like a buffer. */
struct rows {
	sqlite3_stmt *insert;
	const char *run;
	int column;
	int result;
};

static struct rows open_rows(sqlite3 *database, const char *table, int columns, const char *run)
{
	static const char marks[] = "?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?";
	AUTO_FREE char *sql = must_format("INSERT INTO %s VALUES (%.*s)", table, 2 * columns - 1, marks);
	struct rows rows = { .run = run, .column = 1 };

	rows.result = sqlite3_prepare_v2(database, sql, -1, &rows.insert, NULL);
	return rows;
}

/* "" is stored as NULL. */
static void put_text(struct rows *rows, const char *text)
{
	rows->column++;
	if (*text && rows->result == SQLITE_OK)
		rows->result = sqlite3_bind_text(rows->insert, rows->column, text, -1, SQLITE_TRANSIENT);
}

static void put_number_if(struct rows *rows, bool is_known, uint64_t number)
{
	rows->column++;
	if (is_known && rows->result == SQLITE_OK)
		rows->result = sqlite3_bind_int64(rows->insert, rows->column, (int64_t)(number & INT64_MAX));
}

static void put_number(struct rows *rows, uint64_t number)
{
	put_number_if(rows, true, number);
}

static void put_status(struct rows *rows, const struct value *fields)
{
	put_number_if(rows, field_is_set(fields, "status"), (uint64_t)field_number(fields, "status"));
}

static void put_time(struct rows *rows, int64_t time)
{
	char text[TIME_TEXT_SIZE] = "";

	if (time)
		time_format(time, text);
	put_text(rows, text);
}

static void put_value(struct rows *rows, const struct value *value)
{
	AUTO(json_writer_free) struct json_writer json = JSON_STREAM;

	if (value)
		value_put_json(value, &json, NULL);
	put_text(rows, buffer_text(&json.out));
}

static void end_row(struct rows *rows)
{
	rows->column = 0;
	put_text(rows, rows->run);
	if (rows->result != SQLITE_OK)
		return;
	sqlite3_step(rows->insert);
	rows->result = sqlite3_reset(rows->insert);
	sqlite3_clear_bindings(rows->insert);
}

static void store_run(struct rows *rows, const struct summary *summary, bool content)
{
	const struct run *run = summary->run;

	(void)content;
	put_time(rows, run->first_time);
	put_number(rows, (uint64_t)run_duration(run));
	put_text(rows, run_state(run));
	put_status(rows, run->end);
	put_text(rows, field_text(run->start, "agent"));
	put_value(rows, value_get(run->start, "argv"));
	put_text(rows, run->workspace);
	put_value(rows, value_get(run->start, "labels"));
	put_number(rows, run_is_observed(run));
	put_number(rows, summary->refused);
	put_number(rows, summary->would_refuse);
	put_number(rows, summary->alerts);
	put_number(rows, summary->gaps.count);
	put_number(rows, summary->models.input_tokens);
	put_number(rows, summary->models.output_tokens);
	put_number(rows, summary->sent);
	put_text(rows, field_text(run->start, "user"));
	put_text(rows, field_text(run->start, "machine"));
	put_text(rows, summary->findings.count ? severity_names[summary->findings.items[1].severity] : "");
	put_text(rows, run->seal.state == SEAL_WHOLE ? run->seal.digest.text : "");
	end_row(rows);
}

static void store_findings(struct rows *rows, const struct summary *summary, bool content)
{
	(void)content;
	for (uint32_t i = 1; i <= summary->findings.count; i++) {
		const struct finding *finding = &summary->findings.items[i];
		AUTO_FREE char *title = finding_title(summary, finding, document_size.clip);
		AUTO_FREE char *plain = line_plain(title);

		put_number(rows, i);
		put_text(rows, severity_names[finding->severity]);
		put_text(rows, concern_kinds[finding->concern].name);
		put_text(rows, plain);
		end_row(rows);
	}
}

static void store_hosts(struct rows *rows, const struct summary *summary, bool content)
{
	(void)content;
	for (const struct host_summary *host = summary->hosts; host < summary->hosts + summary->host_count;
	     host++) {
		const uint64_t counts[] = { host->connections, host->refused, host->would_refuse,
			                    host->requests,    host->errors,  host->sent,
			                    host->received };

		put_text(rows, names_text(&summary->run->hosts, host->host));
		for (size_t i = 0; i < COUNT_OF(counts); i++)
			put_number(rows, counts[i]);
		put_number_if(rows, host->median_latency_us, host->median_latency_us);
		put_number_if(rows, host->slow_latency_us, host->slow_latency_us);
		end_row(rows);
	}
}

static void store_processes(struct rows *rows, const struct summary *summary, bool content)
{
	const struct run *run = summary->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };

	(void)content;
	for (uint32_t i = 1; i <= run->process_count; i++) {
		const struct process *process = &run->processes[i];

		put_number(rows, i);
		put_number_if(rows, process->parent, process->parent);
		put_number(rows, process->pid);
		put_text(rows, names_text(&run->commands, process->name));
		put_text(rows, field_text(run_fetch(run, process->last_exec, &fetched), "path"));
		put_value(rows, value_get(fetched.fields, "argv"));
		put_time(rows, process->first_time);
		put_status(rows, run_fetch(run, process->exit, &fetched));
		put_text(rows, field_text(run_fetch_tool_call(run, process->tool_call, &fetched), "id"));
		end_row(rows);
	}
}

static void store_tool_calls(struct rows *rows, const struct summary *summary, bool content)
{
	const struct run *run = summary->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };

	for (uint32_t i = 1; i <= run->tool_call_count; i++) {
		const struct value *call = run_fetch_tool_call(run, i, &fetched);

		put_text(rows, field_text(call, "id"));
		put_time(rows, run->events[run->tool_calls[i].request].time);
		put_text(rows, field_text(call, "name"));
		put_text(rows, field_text(call, "command"));
		put_text(rows, content ? field_text(call, "arguments") : "");
		put_number_if(rows, run->tool_calls[i].process, run->tool_calls[i].process);
		end_row(rows);
	}
}

static void put_fields(struct rows *rows, const struct value *fields, bool content)
{
	AUTO(json_writer_free) struct json_writer json = JSON_STREAM;
	bool is_request = text_equals(field_text(fields, "type"), "http");

	json_open_object(&json, NULL);
	for (const struct value *field = value_first(fields); field; field = value_next(field))
		if (!content && is_request && text_equals(field->key, "path"))
			json_put_bytes(&json, "path", value_text(field), strcspn(value_text(field), "?"));
		else if (content || !name_position(content_fields, COUNT_OF(content_fields), field->key))
			value_put_json(field, &json, field->key);
	json_close_object(&json);
	put_text(rows, buffer_text(&json.out));
}

static void store_events(struct rows *rows, const struct summary *summary, bool content)
{
	const struct run *run = summary->run;
	AUTO(fetched_free) struct fetched fetched = { 0 };

	for (uint32_t i = 0; i < run->event_count && rows->result == SQLITE_OK; i++) {
		const struct event *event = &run->events[run->order[i]];

		put_number(rows, i + 1);
		put_time(rows, event->time);
		put_text(rows, event_type_names[event->type]);
		put_number_if(rows, event->process, event->process);
		put_text(rows, names_text(&run->commands, event->actor));
		put_text(rows, outcome_names[event->outcome]);
		put_text(rows, names_text(&run->hosts, event_host(run, event)));
		put_number(rows, event->count);
		put_text(rows, event->concern ? severity_names[event_severity(event)] : "");
		put_text(rows, event->concern ? concern_kinds[event->concern].name : "");
		put_fields(rows, run_fetch(run, run->order[i], &fetched), content);
		end_row(rows);
	}
}

static const struct {
	const char *name;
	int columns;
	void (*store)(struct rows *rows, const struct summary *summary, bool content);
} tables[] = {
	{ "runs", 21, store_run },
	{ "findings", 5, store_findings },
	{ "hosts", 11, store_hosts },
	{ "processes", 10, store_processes },
	{ "tool_calls", 7, store_tool_calls },
	{ "events", 12, store_events },
};

static int failure(sqlite3 *database, struct error *error)
{
	return FAIL(error, EIO, "%s: %s", sqlite3_db_filename(database, "main") ?: "the database",
	            sqlite3_errmsg(database));
}

static int execute(sqlite3 *database, const char *sql, struct error *error)
{
	return sqlite3_exec(database, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : failure(database, error);
}

int database_store(sqlite3 *database, const struct run *run, bool content, struct error *error)
{
	AUTO(summary_free) struct summary summary;
	/* A record that has lost its start is known by its folder. */
	const char *id = *run->id ? run->id : run->folder;
	char *begin = sqlite3_mprintf("BEGIN IMMEDIATE; DELETE FROM runs WHERE run = %Q", id);
	int r = execute(database, begin, error);

	sqlite3_free(begin);
	summary_make(&summary, run, false);
	for (size_t i = 0; r >= 0 && i < COUNT_OF(tables); i++) {
		struct rows rows = open_rows(database, tables[i].name, tables[i].columns, id);

		tables[i].store(&rows, &summary, content);
		r = rows.result == SQLITE_OK ? 0 : failure(database, error);
		sqlite3_finalize(rows.insert);
	}
	if (r >= 0)
		r = execute(database, "COMMIT", error);
	if (r < 0)
		sqlite3_exec(database, "ROLLBACK", NULL, NULL, NULL);
	return r;
}

/* -1 if it cannot be had. */
static int64_t query_number(sqlite3 *database, const char *sql)
{
	sqlite3_stmt *query = NULL;
	bool has_row = sqlite3_prepare_v2(database, sql, -1, &query, NULL) == SQLITE_OK &&
	               sqlite3_step(query) == SQLITE_ROW;
	int64_t number = has_row ? sqlite3_column_int64(query, 0) : -1;

	sqlite3_finalize(query);
	return number;
}

int database_open(sqlite3 **database, const char *path, struct error *error)
{
	/* Made here so that it is as private as the records; and by "./", no name means anything to SQLite.
	 */
	AUTO_FREE char *file = must_format("%s%s", *path == '/' ? "" : "./", path);
	int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);

	if (fd < 0)
		return FAIL_ERRNO(error, "cannot open %s", path);
	close(fd);
	if (sqlite3_open(file, database) != SQLITE_OK)
		return failure(*database, error);
	sqlite3_busy_timeout(*database, BUSY_TIMEOUT_MS);

	/* Locked from before the version is read, since two exports may start at once. */
	int r = execute(*database, "PRAGMA foreign_keys = ON; BEGIN IMMEDIATE", error);
	if (r < 0)
		return r;
	int64_t objects = query_number(*database, "SELECT count(*) FROM sqlite_master");
	int64_t version = objects > 0 ? query_number(*database, "PRAGMA user_version") : SCHEMA_VERSION;
	if (objects < 0)
		return failure(*database, error);
	if (objects > 0 && query_number(*database, "PRAGMA application_id") != APPLICATION_ID)
		return FAIL(error, EEXIST, "%s is some other program's database: name a new file", path);
	if (version < 1 || version > SCHEMA_VERSION)
		return FAIL(error, EPROTO,
		            "%s has the tables of another version of agentjail: name a new file", path);
	AUTO_FREE char *setup =
	        must_format("PRAGMA application_id = %d; PRAGMA user_version = %d; %s %s COMMIT",
	                    APPLICATION_ID, SCHEMA_VERSION, version == 1 ? from_version_1 : "", schema);
	return execute(*database, setup, error);
}

void database_close(sqlite3 **database)
{
	sqlite3_close(*database);
}
