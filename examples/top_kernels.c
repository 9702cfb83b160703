// Prints a trace's three costliest kernels.
//   cc top_kernels.c $(pkg-config --cflags --libs gpuwhy) -o top_kernels
#include <gpuwhy.h>
#include <inttypes.h>
#include <stdio.h>

int main(int count, char **arguments)
{
    struct gw_session *session = NULL;
    struct gw_result *result = NULL;
    struct gw_error *error = gw_open((const char *const *)arguments + 1, (size_t)count - 1, NULL, &session);

    if (!error) {
        error = gw_report(session, "kernels", NULL, &result);
    }
    gw_close(session);
    if (error) {
        fprintf(stderr, "%s\n", gw_error_message(error));
        gw_error_free(error);
        return 1;
    }
    const struct gw_table *kernels = gw_result_find_table(result, "kernels", 0);
    size_t name = gw_table_find_column(kernels, "short_name");
    size_t total = gw_table_find_column(kernels, "total_ns");

    for (size_t row = 0; row < 3 && row < gw_table_row_count(kernels); row++) {
        printf("%" PRId64 " ns  %s\n", gw_table_integer(kernels, row, total), gw_table_text(kernels, row, name));
    }
    gw_result_free(result);
    return 0;
}
