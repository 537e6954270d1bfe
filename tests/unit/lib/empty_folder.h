/* A cmocka fixture that runs a test in a new, empty working directory. */
#pragma once

int empty_folder_enter(void **state);
/* Removes the directory, with the files in it. */
int empty_folder_leave(void **state);
/* How many files the working directory has. */
int empty_folder_count(void);
