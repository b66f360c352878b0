/* Included by _scan.c: checks UTF-8, and applies the rule in text/sieve.py to it.
 *
 * An entry of the sieve has a weight in bits 0 to 7, `opens` in 8 to 15 and `follows` in 16 to 23.
 * see_utf8() validates and ors the entries together, in any order. is_suspect_utf8() walks them in order, and runs only
 * if the union has a weight or both halves of a pair: it tells "Ã©" from "© Ã".
 */

enum { THRESHOLD = 100, REACH = 300 }; /* a weight and a distance in bytes, as in sieve.py */
enum { TABLE_ENTRIES = 0x10000 };      /* the basic plane; U+FFFF stands for all above it */
enum { STRIDE = WINDOW - 4 }; /* a character that starts within this also ends within the window */

/* A character of three bytes also has a `summary` of its entry. Those of all Chinese fit the fastest cache. */
typedef struct {
    const uint32_t *entries;
    const byte *summaries;
    int has_light_latin;    /* no letter from U+00C0 to U+017F has any weight */
    uint32_t small_russian; /* the union of the entries from U+0430 to U+044F */
} Sieve;

/* What has been seen of some text is the union of its entries, and perhaps this. */
enum { INVALID = 1 << 24 };

/* A summary's bits: some weight, malformed, and three groups of pairs each for opens and for follows. */
INLINE uint32_t in_full(byte summary) {
    static const byte pairs[8] = {0x00, 0x9F, 0x20, 0xBF, 0x40, 0xDF, 0x60, 0xFF};
    return (summary & 1) | (summary & 2) * (INVALID / 2) | pairs[summary >> 2 & 7] << 8 | pairs[summary >> 5] << 16;
}

static uint32_t union_of(const uint32_t *entries, int first, int last) {
    uint32_t all = 0;
    while (first <= last) all |= entries[first++];
    return all;
}

static Sieve sieve_of(const uint32_t *entries, const byte *summaries) {
    return (Sieve){entries, summaries, !(union_of(entries, 0xC0, 0x17F) & 0xFF), union_of(entries, 0x430, 0x44F)};
}

INLINE uint16_t two_at(const byte *at) {
    uint16_t both;
    memcpy(&both, at, 2);
    return both;
}

INLINE uint32_t code_of_two(const byte *at) { return (at[0] << 6) + at[1] - 0x3080; }

INLINE uint32_t code_of_three(const byte *at) { return (at[0] << 12) + (at[1] << 6) + at[2] - 0xE2080; }

/* The last two bytes, with the lead's four bits folded into those that are always the same. */
INLINE uint16_t place_of_three(const byte *at) {
    static const byte folded[16][2] = {
        {0x00, 0x00}, {0x00, 0x40}, {0x00, 0x80}, {0x00, 0xC0}, {0x40, 0x00}, {0x40, 0x40}, {0x40, 0x80}, {0x40, 0xC0},
        {0x80, 0x00}, {0x80, 0x40}, {0x80, 0x80}, {0x80, 0xC0}, {0xC0, 0x00}, {0xC0, 0x40}, {0xC0, 0x80}, {0xC0, 0xC0},
    };
    return two_at(at + 1) ^ two_at(folded[(size_t)at[0] - 0xE0]);
}

/* Sees the characters that start in one stride, with `left` bytes to go. `carry` marks the last one's other bytes. */
INLINE uint32_t see_stride(Sieve sieve, const byte *here, Py_ssize_t left, Mask *carry) {
    const Mask all_high = beyond_ascii(here), high = all_high & first_bits(Py_MIN(left, STRIDE));
    if (!high) return 0;
    Mask twos = high & within(here, 0xC2, 0xDF), threes = high & within(here, 0xE0, 0xEF);
    Mask owed = *carry | (twos | threes) << 1 | threes << 2, fours = high & ~(twos | threes | owed);
    uint32_t seen = 0;
    *carry = 0;
    if (fours) {
        const Mask others = fours;
        fours &= within(here, 0xF0, 0xF4);
        owed |= fours << 1 | fours << 2 | fours << 3;
        if (others & ~(fours | owed)) return INVALID;
        seen |= sieve.entries[0xFFFF];
    }
    if (owed & ~(within(here, 0x80, 0xBF) & first_bits(left))) return INVALID;
    for (; fours; fours &= fours - 1) {
        uint32_t plane = (code_of_two(here + lowest_bit(fours)) >> 4) & 0x1F;
        if (plane < 1 || plane > 16) return INVALID;
    }
    *carry = owed >> STRIDE;
    /* Most Latin accents stand between ASCII letters, and so make no pair. */
    if (twos && sieve.has_light_latin) twos &= ~within(here, 0xC3, 0xC5) | all_high << 1 | 1 | all_high >> 2;
    /* Nearly every byte of Russian is in a small letter, so those are seen all at once. */
    if (twos && (here[lowest_bit(twos)] | 1) == 0xD1 && !(sieve.small_russian & 0xFF)) {
        twos &= ~(within(here, 0xD0, 0xD0) & within(here, 0xB0, 0xBF) >> 1);
        twos &= ~(within(here, 0xD1, 0xD1) & within(here, 0x80, 0x8F) >> 1);
        seen |= sieve.small_russian;
    }
    for (; twos; twos &= twos - 1) seen |= sieve.entries[code_of_two(here + lowest_bit(twos))];
    byte summary = 0;
    for (; threes; threes &= threes - 1) summary |= sieve.summaries[place_of_three(here + lowest_bit(threes))];
    return seen | in_full(summary);
}

static uint32_t see_utf8(Sieve sieve, const byte *at, const byte *stop, const byte *end) {
    byte spare[SLACK];
    uint32_t seen = 0;
    for (Mask carry = 0; at < stop && !(seen & INVALID); at += STRIDE)
        seen |= see_stride(sieve, window(at, end, spare), stop - at, &carry);
    return seen;
}

/* Tells whether valid UTF-8 is suspect. ASCII is passed over, unless it has entries too. */
static int is_suspect_utf8(const byte *start, const byte *stop, const byte *end, const uint32_t *entries,
                           int with_ascii) {
    byte spare[SLACK];
    uint32_t weight = 0, previous = 0, before = 0;
    for (Py_ssize_t done = 0, follower = -1, weighed = 0; done < stop - start; done += WINDOW) {
        const byte *here = window(start + done, end, spare);
        Mask leads = with_ascii ? ~within(here, 0x80, 0xBF) : within(here, 0xC0, 0xFF);
        for (leads &= first_bits(stop - start - done); leads; leads &= leads - 1) {
            const Py_ssize_t at = lowest_bit(leads);
            const byte *lead = here + at;
            const uint32_t forms[] = {*lead, code_of_two(lead), code_of_three(lead), 0xFFFF};
            const int more = (*lead >= 0xC0) + (*lead >= 0xE0) + (*lead >= 0xF0);
            const uint32_t code = forms[more], entry = entries[code], is_next = done + at == follower;
            if (entry & 0xFF && !(is_next && code == before)) {
                weight = (done + at - weighed > REACH ? 0 : weight) + (entry & 0xFF);
                if (weight >= THRESHOLD) return 1;
                weighed = done + at;
            }
            if (previous >> 8 & entry >> 16 & -is_next & 0xFF) return 1;
            previous = entry, before = code, follower = done + at + more + 1;
        }
    }
    return 0;
}

/* Few lines have any weight, or both halves of a pair, so few are read a second time. */
INLINE int may_be_suspect(uint32_t seen) { return (seen | (seen >> 8 & seen >> 16)) & 0xFF; }

static PyObject *is_suspect(PyObject *module, PyObject *args) {
    PyObject *text, *utf8;
    Py_buffer entries;
    if (!PyArg_ParseTuple(args, "Uy*", &text, &entries)) return NULL;
    PyObject *result = NULL;
    if (entries.len != TABLE_ENTRIES * 4) {
        PyErr_SetString(PyExc_ValueError, "a buffer of the wrong size");
    } else if ((utf8 = PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass"))) {
        const byte *start = (byte *)PyBytes_AS_STRING(utf8), *stop = start + PyBytes_GET_SIZE(utf8);
        result = PyBool_FromLong(is_suspect_utf8(start, stop, stop, entries.buf, 0));
        Py_DECREF(utf8);
    }
    PyBuffer_Release(&entries);
    return result;
}
