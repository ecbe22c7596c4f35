#include <criterion/criterion.h>

#include "common/csv_table.h"

static const CsvColumn columns[] = {{"dev_id", true}, {"freq", true}, {"temp", false}};

static void list_row(const CsvRow *row, void *text) {
    double freq = -1;
    csv_number(row, 1, &freq);
    g_string_append_printf(text, "%s=%g%s ", row->cells[0], freq, row->cells[2]);
}

static void expect_rows(const char *csv, const char *expected) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    if (!csv_table_read(span_of(csv), columns, G_N_ELEMENTS(columns), list_row, text, &error))
        g_string_assign(text, error->message);
    cr_expect_str_eq(text->str, expected);
}

Test(csv_table, a_spreadsheets_copy_reads_like_the_original) {
    expect_rows("dev_id,freq\n0,1800.5\n1,900", "0=1800.5 1=900 ");
    expect_rows("\"Freq\";\"Dev ID\"\r\n1.800,5;0\r\n;\r\n900;1\r\n", "0=1800.5 1=900 ");
    expect_rows("Clocks, May\n\nx\tdev_id\tfreq\n\t0\t1.8005E+03\nx\tdev_id\tfreq\n\t1\t 900 \n", "0=1800.5 1=900 ");
    expect_rows("dev_id,freq\r0,\"1,800.5\"\r1,900\r", "0=1800.5 1=900 ");
}

Test(csv_table, a_comma_that_may_mean_either_is_no_number) {
    expect_rows("dev_id\tfreq\n0\t1,800\n1\t0,125\n2\tnan\n", "0=-1 1=0.125 2=-1 ");
}

Test(csv_table, the_error_names_the_missing_column) {
    expect_rows("dev_id;temp\n0;40\n", "the header has no column \"freq\"");
}
