/* What to do with a box's changes, asked on the terminal once it has stopped. */
#pragma once

/* It does nothing unless we are in a terminal's foreground and that box holds unapplied work. */
void closing_menu(const char *run_name);
