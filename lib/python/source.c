#include "python/source.h"

#include "python/statements.h"
#include "util/groups.h"

/* Python itself refuses more than 100 levels of indentation. */
enum { DEEPEST_BLOCK = 200, LONGEST_CALL_CHAIN = 8 };

typedef struct Block {
    struct Block *parent;
    size_t indent, depth;
    When when;
    const char *function;   /* its name, if the block is a function of the module */
    struct Block *last_try; /* among its children */
    struct Block *guarded;  /* of a handler that has not raised so far: its try */
    int swallowing;         /* of a try: its handlers that do not raise again */
    bool handled, returned;
} Block;

typedef struct {
    Source source;
    SourceRole role;
    Block *block;
    LIST(Block) functions;
    Groups calls; /* under a name, the blocks that call it */
} Scan;

static When when_of(const Scan *scan, const Block *block)
{
    When when = WHEN_ALWAYS;
    for (; block; block = block->parent) {
        /* Packages catch an ImportError just to explain it. */
        bool reraises = scan->role == ROLE_INSTALLED && block->handled && !block->swallowing;
        if (!reraises && block->when < when)
            when = block->when;
    }
    return when;
}

static Block *new_block(Block *parent, size_t indent, When when)
{
    Block *block = allocate(sizeof *block);
    *block = (Block){parent, indent, parent ? parent->depth + 1 : 0, when};
    return block;
}

static const char *name_at(const char *text)
{
    size_t length = 0;
    while (is_name_character(text[length]))
        length++;
    return text_slice(text, length);
}

static When when_block_runs(const Scan *scan, const char *text)
{
    const char *condition = after_keyword(text, "if");
    if (condition && contains(condition, "__main__") &&
        matches(condition, "?([(])__name__?( )==?( )" STRING_MARK "__main__" STRING_MARK "?([)])"))
        return scan->role == ROLE_SCRIPT ? WHEN_ALWAYS : WHEN_NEVER;
    if (same(condition, "False") || same(condition, "0") ||
        (contains(condition, "TYPE_CHECKING") && matches(condition, "*([a-z_.])TYPE_CHECKING")))
        return WHEN_NEVER;
    if (after_keyword(either(after_keyword(text, "async"), text), "def"))
        return WHEN_CALLED;
    return after_keyword(text, "class") || after_keyword(text, "finally") ? WHEN_ALWAYS
                                                                          : WHEN_PERHAPS;
}

static void open_block(Scan *scan, const Statement *header)
{
    Block *parent = scan->block;
    if (parent->depth == DEEPEST_BLOCK)
        return;
    Block *block = scan->block =
        new_block(parent, header->indent, when_block_runs(scan, header->text));
    const char *function = after_keyword(header->text, "def");
    if (function && !parent->parent && scan->role != ROLE_INSTALLED) {
        block->function = name_at(function);
        APPEND(scan->functions, block);
    } else if (after_keyword(header->text, "try")) {
        parent->last_try = block;
    } else if (after_keyword(header->text, "except") && parent->last_try) {
        block->guarded = parent->last_try;
        block->guarded->handled = true;
        block->guarded->swallowing++;
    }
}

/* The block of a statement, or a less sure one if its function may have returned by now. */
static Block *place_of_statement(const Scan *scan)
{
    for (const Block *block = scan->block; block; block = block->parent)
        if (block->returned)
            return new_block(scan->block, 0, WHEN_PERHAPS);
    return scan->block;
}

static void note_return(const Scan *scan)
{
    Block *block = scan->block;
    while (block->parent && block->when != WHEN_CALLED)
        block = block->parent;
    block->returned = true;
}

static void add_import(Scan *scan, const char *module, Texts names)
{
    for (const char *c = module; *c; c++)
        if (!is_name_character(*c) && *c != '.')
            return;
    Import *import = allocate(sizeof *import);
    *import = (Import){module, names, .block = place_of_statement(scan)};
    if (*module)
        APPEND(scan->source.imports, import);
}

/* "a.b as c, d" has a.b and d. */
static Texts imported_names(const char *list)
{
    Texts names = {0}, entries = words(list, ",()");
    EACH (entry, entries) {
        const char *name = entry + strspn(entry, " ");
        if (*name)
            APPEND(names, text_slice(name, strcspn(name, " ")));
    }
    return names;
}

static void read_from(Scan *scan, const char *rest)
{
    for (const char *at = rest; (at = strstr(at, "import")); at++) {
        const char *names = after_keyword(at, "import");
        if (!names || at == rest || is_name_character(at[-1]))
            continue;
        add_import(scan, join(words(text_slice(rest, (size_t)(at - rest)), " "), ""),
                   imported_names(names));
        return;
    }
}

static Texts strings_in(const char *text)
{
    Texts parts = split(text, STRING_MARK), strings = {0};
    for (size_t i = 1; i < parts.count; i += 2)
        APPEND(strings, parts.at[i]);
    return strings;
}

static void note_libraries(Source *source, const char *text)
{
    source->loads_libraries = source->loads_libraries || strstr(text, "CDLL") ||
                              strstr(text, "LoadLibrary") || strstr(text, "load_library") ||
                              strstr(text, "dlopen") || strstr(text, "_dynamic_lib");
    Texts strings = strstr(text, ".so") ? strings_in(text) : (Texts){0};
    EACH (string, strings)
        if (matches(base_name(string), "lib[!*]*.so*") && !strpbrk(string, " ("))
            APPEND(source->libraries, base_name(string));
}

static void read_own_statement(Scan *scan, const char *text)
{
    const char *call = either(strstr(text, "import_module("), strstr(text, "__import__("));
    Texts arguments = call ? split(strchr(call, '(') + 1, STRING_MARK) : (Texts){0};
    if (arguments.count > 2 && !*arguments.at[0] && *arguments.at[2] == ')' &&
        !contains(text, " if ") && !contains(text, "lambda"))
        add_import(scan, arguments.at[1], (Texts){0});
    else if (call)
        scan->source.computes_imports = true;
    /* As in main(), or sys.exit(main()). */
    const char *callee = either(after_keyword(text, "sys.exit"), "");
    callee = *callee == '(' ? callee + 1 : text;
    const char *name = name_at(callee);
    if (callee[strlen(name)] == '(' && !contains(text, " if "))
        groups_add(&scan->calls, name, place_of_statement(scan));
}

static void note_path(Source *source, const char *text)
{
    if (!strstr(text, "addsitedir") && !strstr(text, "sys.meta_path") &&
        !strstr(text, "sys.modules[") && !strstr(text, "sys.path"))
        return;
    source->changes_path = true;
    Texts strings = strings_in(text);
    APPEND(source->folders, join(strings, "/"));
}

static void read_statement(Scan *scan, const Statement *statement)
{
    const char *text = statement->text, *rest;
    while (scan->block->parent && scan->block->indent >= statement->indent)
        scan->block = scan->block->parent;
    note_libraries(&scan->source, text);
    if (statement->opens_block) {
        open_block(scan, statement);
    } else if ((rest = after_keyword(text, "import"))) {
        Texts modules = imported_names(rest);
        EACH (module, modules)
            add_import(scan, module, (Texts){0});
    } else if ((rest = after_keyword(text, "from"))) {
        read_from(scan, rest);
    } else if (after_keyword(text, "raise") && scan->block->guarded) {
        scan->block->guarded->swallowing--;
        scan->block->guarded = NULL;
    } else if (scan->role != ROLE_INSTALLED) {
        note_path(&scan->source, text);
        read_own_statement(scan, text);
        if (after_keyword(text, "return"))
            note_return(scan);
    }
}

/* A function that is surely called, as main() is, surely runs. */
static void follow_calls(const Scan *scan)
{
    EACH (function, scan->functions) {
        const Group *callers = groups_find(&scan->calls, function->function);
        for (size_t i = 0; callers && i < callers->items.count && function->when != WHEN_ALWAYS;
             i++)
            if (when_of(scan, callers->items.at[i]) == WHEN_ALWAYS)
                function->when = WHEN_ALWAYS;
    }
}

Source source_scan(const char *text, SourceRole role)
{
    Scan scan = {.role = role, .block = new_block(NULL, 0, WHEN_ALWAYS)};
    StatementReader reader = statements_open(text);
    for (Statement statement; statements_next(&reader, &statement);)
        read_statement(&scan, &statement);
    for (int round = 0; round < LONGEST_CALL_CHAIN; round++)
        follow_calls(&scan);
    EACH (import, scan.source.imports)
        import->when = when_of(&scan, import->block);
    return scan.source;
}
