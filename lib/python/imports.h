/* Follows a program's imports, in their order, to the native code that they load. */
#pragma once

#include "model/facts.h"
#include "python/interpreter.h"

/* `app` has the interpreter's path and libraries. Without a script, it takes each framework that is
 * installed as one that may be imported. */
void imports_follow(App *app, const Interpreter *interpreter, const char *loader);
