/* A library with one function, under a name of the test's choice. */
#ifdef CALLS
int CALLS(void);
int NAME(void) { return CALLS(); }
#else
int NAME(void) { return 42; }
#endif
