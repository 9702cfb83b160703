#include "../fuzz/harness.h"
#include "unit.h"

#define TRACE "[{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"gemm\", \"ts\": 1, \"dur\": 2}]"

static enum gw_status status_of(struct gw_error *error)
{
    enum gw_status status = gw_error_status(error);

    gw_error_free(error);
    return status;
}

static enum gw_status open_with(const void *options, struct gw_session **session)
{
    struct memory_file file = memory_file_of(TRACE, strlen(TRACE));
    enum gw_status status = status_of(gw_open((const char *[]){file.path}, 1, options, session));

    close(file.descriptor);
    return status;
}

static void a_result_outlives_its_session(void **state)
{
    struct gw_session *session = NULL;
    struct gw_result *result = NULL;

    (void)state;
    assert_int_equal(
        open_with(&(struct gw_options){.size = sizeof(struct gw_options), .flags = GW_OPEN_KEEP}, &session), GW_OK);
    assert_int_equal(status_of(gw_report(session, "nonsense", NULL, &result)), GW_ERROR_USAGE);
    assert_null(result);
    assert_int_equal(status_of(gw_report(session, "kernels", NULL, &result)), GW_OK);
    gw_close(session);
    const struct gw_table *table = gw_result_find_table(result, "kernels", 0);

    assert_string_equal(gw_table_text(table, 0, gw_table_find_column(table, "name")), "gemm");
    assert_int_equal(gw_table_integer(table, 0, gw_table_find_column(table, "total_ns")), 2000);
    assert_int_equal(gw_table_type(table, 0, gw_table_find_column(table, "workgroups")), GW_TYPE_NULL);
    assert_null(gw_table_text(table, 1, 0));
    assert_null(gw_table_text(table, 0, gw_table_find_column(table, "nonsense")));
    gw_result_free(result);
}

static void options_of_an_older_or_newer_header_work(void **state)
{
    struct {
        struct gw_options known;
        uint64_t later;
    } newer = {{.size = sizeof newer}, 0};
    struct gw_options older = {.size = offsetof(struct gw_options, rules_path), .rules_path = "beyond its size"};
    struct gw_session *session = NULL;

    (void)state;
    assert_int_equal(open_with(&older, &session), GW_OK);
    gw_close(session);
    assert_int_equal(open_with(&newer, &session), GW_OK);
    gw_close(session);
    newer.later = 1;
    assert_int_equal(open_with(&newer, &session), GW_ERROR_USAGE);
    assert_null(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(a_result_outlives_its_session),
                                       TEST(options_of_an_older_or_newer_header_work)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
