#include "report/csv.h"

/* Spreadsheets run a cell that starts with one of these, also in their full-width forms. */
static bool starts_formula(const char *text)
{
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    text += strspn(text, " \"");
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts_with(text, signs[i]))
            return true;
    return false;
}

static void print_cell(FILE *out, const char *text)
{
    bool quoted = strpbrk(text, ",;\"") || *text == ' ';
    fputs(quoted ? "\"" : "", out);
    fputs(starts_formula(text) ? "'" : "", out);
    if (!quoted) {
        fputs(text, out);
        return;
    }
    for (const char *c = text; *c; c++) {
        fputc(*c, out);
        if (*c == '"')
            fputc('"', out);
        /* A spreadsheet that expects semicolons starts a new cell here. */
        if (*c == ';' && starts_formula(c + 1))
            fputc('\'', out);
    }
    fputc('"', out);
}

void csv_row(FILE *out, Texts cells)
{
    for (size_t i = 0; i < cells.count; i++) {
        if (i)
            fputc(',', out);
        if (cells.at[i])
            print_cell(out, printable(cells.at[i]));
    }
    fputc('\n', out);
}

const char *csv_number(double value)
{
    if (!(value >= 0))
        return NULL;
    return format(value < 1e6 ? "%.6g" : "%.0f", value);
}
