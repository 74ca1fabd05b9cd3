#pragma once

/* Takes tasks from the command until there are none. */
_Noreturn void fabric_serve(void);
