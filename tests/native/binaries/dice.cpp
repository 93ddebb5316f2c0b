// A library in two versions, which mean different things by a Dice's field and a table's entry.
struct Dice {
    long state;
    void prepare();
    void choose_source();
    long roll();
};

#ifdef BUNDLED
void Dice::choose_source() { state = 3; }
extern "C" long first_entry(void *table) { return **(long **)table; }
#else
static long four() { return 4; }
void Dice::choose_source() { state = (long)four; }
void Dice::prepare() { choose_source(); }
long Dice::roll() { return ((long (*)())state)(); }
extern "C" long first_entry(void *table) { return *(long *)table; }
#endif

extern "C" long call_back(long (*function)()) { return function() + 1; }
