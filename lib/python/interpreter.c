#include "python/interpreter.h"

#include "util/process.h"

/* It imports only what is built in, so no file of the user's can take a module's place. Python 2
 * runs it too. Each answer is a line, among whatever else a wrapper may print. */
static const char QUESTION[] =
    "import sys\n"
    "def say(key, values):\n"
    "    for value in values:\n"
    "        line = '\\ngpumuster-%s=%s\\n' % (key, value)\n"
    "        posix.write(1, line if bytes is str else\n"
    "                    line.encode(sys.getfilesystemencoding(), 'surrogateescape'))\n"
    "import posix\n"
    "modules = list(sys.modules.items())\n"
    "site = sys.modules.get('site')\n"
    "say('path', [folder for folder in sys.path if folder])\n"
    "say('built-in', list(sys.builtin_module_names) + ['__main__', '_frozen_importlib',\n"
    "                                                  '_frozen_importlib_external'])\n"
    "say('prefix', [sys.exec_prefix] +\n"
    "    [site.USER_BASE for _ in [0] if getattr(site, 'ENABLE_USER_SITE', 0)] +\n"
    "    getattr(site, 'PREFIXES', []))\n"
    "say('suffix', ['.so'] if bytes is str else __import__('_imp').extension_suffixes())\n"
    "say('editable', ['%s=%s' % pair for name, module in modules\n"
    "                 if name.startswith('__editable__')\n"
    "                 for pair in getattr(module, 'MAPPING', {}).items()])\n"
    "say('hook', [getattr(finder, '__module__', 'unnamed') for finder in sys.meta_path])\n"
    "say('executable', [sys.executable])\n"
    "say('version', ['%d.%d.%d' % sys.version_info[:3]])\n";

/* Python's own, setuptools' for editable installs, and those that only redirect a name. */
#define KNOWN_HOOKS \
    "@(_frozen_importlib*|importlib._bootstrap*|__editable__*|_distutils_hack|_virtualenv|" \
    "_numba_cuda_redirector)"

bool interpreter_is_named(const char *program)
{
    return matches(base_name(program), "?(platform-)python*([0-9.])?([dmt])");
}

static Texts answers(Texts lines, const char *key)
{
    Texts values = {0};
    const char *prefix = format("gpumuster-%s=", key);
    EACH (line, lines)
        if (starts_with(line, prefix))
            texts_add_once(&values, line + strlen(prefix));
    return values;
}

static const char *first_complaint(Texts lines)
{
    EACH (line, lines)
        if (contains(line, "rror"))
            return line;
    return lines.count ? lines.at[0] : "it printed nothing";
}

bool interpreter_ask(Texts command, Interpreter *interpreter, const char **error)
{
    APPEND(command, "-Bc");
    APPEND(command, QUESTION);
    int status;
    Texts lines = words(process_output(command, words("PYTHONINSPECT", " "), &status), "\n");
    Texts version = answers(lines, "version"), executable = answers(lines, "executable"),
          hooks = answers(lines, "hook");
    if (!version.count || !executable.count)
        return fail(error, "%s %s: %.300s", command.at[0], process_fate(status),
                    first_complaint(lines));
    *interpreter = (Interpreter){.executable = executable.at[0],
                                 .version = version.at[0],
                                 .path = answers(lines, "path"),
                                 .suffixes = answers(lines, "suffix"),
                                 .built_in = answers(lines, "built-in"),
                                 .prefixes = answers(lines, "prefix"),
                                 .editable = answers(lines, "editable")};
    EACH (hook, hooks)
        if (!matches(hook, KNOWN_HOOKS))
            APPEND(interpreter->hooks, hook);
    return true;
}
