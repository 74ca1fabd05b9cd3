#include "python/program.h"

#include <sys/stat.h>
#include <unistd.h>

#include "probe/app.h"
#include "python/imports.h"
#include "util/file.h"

typedef struct {
    const char *script; /* its real path; NULL if --app names the interpreter itself */
    Texts command;      /* the interpreter, as it is started, and its options */
    const char *caveat; /* why the script cannot be started by its own name, or NULL */
} Program;

/* The Python of a #! line and the options that change its path; empty if the line has none. */
static Texts command_in(const char *line)
{
    Texts parts = words(line, " \t\r"), command = {0};
    EACH (part, parts) {
        if (!command.count && interpreter_is_named(part))
            APPEND(command, part);
        else if (command.count && matches(part, "-+([sSEI])"))
            APPEND(command, part);
    }
    return command;
}

static const char *interpreter_among(Texts names)
{
    EACH (name, names)
        if (interpreter_is_named(name))
            return name;
    return NULL;
}

static bool recognise(const char *name, Texts all, Program *program)
{
    *program = (Program){0};
    if (interpreter_is_named(name)) {
        APPEND(program->command, name);
        return true;
    }
    /* python takes a script from the working folder, and a shell from PATH. */
    bool by_suffix = matches(name, "*.py");
    const char *path =
        file_real_path(by_suffix && file_exists(name) ? name : either(file_in_path(name), name));
    struct stat status;
    const char *head =
        path && stat(path, &status) == 0 && S_ISREG(status.st_mode) ? file_text(path) : NULL;
    if (!head)
        return false;
    bool marked = starts_with(head, "\xef\xbb\xbf");
    Texts lines = split(head + (marked ? 3 : 0), "\n");
    const char *line = lines.count ? lines.at[0] : "";
    Texts stated = starts_with(line, "#!") ? command_in(line + 2) : (Texts){0};
    /* pip and conda go through the shell when the interpreter's path is too long for #!. */
    if (!stated.count && lines.count > 1 && starts_with(lines.at[1], "'''exec' "))
        stated = command_in(join(split(lines.at[1], "\""), ""));
    if (!by_suffix && (!stated.count || !file_in_path(stated.at[0])))
        return false;
    program->script = path;
    /* The #! line of a file that is not executable is never read. */
    bool obeyed = stated.count && (access(path, X_OK) == 0 || !by_suffix);
    if (obeyed && !file_in_path(stated.at[0]))
        program->caveat = format("its #! line names %s, which is not found", stated.at[0]);
    else if (obeyed && (marked || strchr(line, '\r')))
        program->caveat = "its #! line has a byte-order mark or a carriage return";
    if (interpreter_among(all))
        APPEND(program->command, interpreter_among(all));
    else if (obeyed && file_in_path(stated.at[0]))
        program->command = stated;
    else
        APPEND(program->command,
               file_in_path("python3") || !file_in_path("python") ? "python3" : "python");
    return true;
}

static bool has_script(Texts all)
{
    Program program;
    EACH (name, all)
        if (recognise(name, all, &program) && program.script)
            return true;
    return false;
}

static bool lacks_library(const App *app)
{
    EACH (library, app->libraries)
        if (!library->path)
            return true;
    return false;
}

/* The interpreter's own file, with what keeps it from starting. */
static App *link_interpreter(Program *program, Interpreter *interpreter)
{
    const char *name = program->command.at[0], *error = NULL;
    program->command.at[0] = file_in_path(name);
    if (program->command.at[0] && interpreter_ask(program->command, interpreter, &error))
        return app_link(either(file_in_path(interpreter->executable), name));
    App *app = app_link(name);
    if (app->problem && program->script)
        app->problem = format("its interpreter is %s, and %s", name, app->problem);
    else if (!app->problem && !lacks_library(app) && !app->unresolved.count)
        app->problem = either(error, "it is not found in PATH");
    return app;
}

App *python_link(const char *name, Texts all)
{
    Program program;
    if (!recognise(name, all, &program) || (!program.script && has_script(all)))
        return NULL;
    Interpreter interpreter = {0};
    App *app = link_interpreter(&program, &interpreter);
    app->name = name;
    app->script = program.script;
    app->python = interpreter.executable;
    app->python_version = interpreter.version;
    if (program.caveat)
        APPEND(app->unchecked,
               format("%s runs only as an argument of python: %s", name, program.caveat));
    const char *loader = interpreter.version && !app->problem ? app_loader(app) : NULL;
    if (loader)
        imports_follow(app, &interpreter, loader);
    else if (interpreter.version && !app->problem)
        app->doubt = "its interpreter does not use glibc's loader";
    return app;
}
