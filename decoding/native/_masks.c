/* Included by _scan.c: looks at 64 bytes at once, giving a bit for each.
 *
 * Words and cells have no usual length, so a loop that tests each byte guesses wrong at the end of every one.
 * A loop over a mask's bits guesses wrong once.
 */
#if defined(__SSE2__) || defined(_M_X64)
#define HAS_SSE2
#include <emmintrin.h>
#endif

enum { WINDOW = 64, STEP = 32 };
enum { SLACK = WINDOW + STEP }; /* reads and copies are made in whole steps, and may overrun by this much */

typedef uint64_t Mask;

/* Returns `at`, or near the `end` a padded copy, so that SLACK bytes can be read there. */
INLINE const byte *window(const byte *at, const byte *end, byte *spare) {
    if (end - at >= SLACK) return at;
    memset(spare, 0, SLACK);
    return memcpy(spare, at, end - at);
}

/* Marks the bytes from `least` to `most`. */
INLINE Mask within(const byte *at, byte least, byte most) {
    Mask mask = 0;
#ifdef HAS_SSE2
    const __m128i shift = _mm_set1_epi8((char)(0x7F - most)), below = _mm_set1_epi8((char)(0x7E - most + least));
    for (int i = 0; i < WINDOW; i += 16) {
        __m128i marks = _mm_loadu_si128((const __m128i *)(at + i));
        if (least != 0x80 || most != 0xFF) marks = _mm_cmpgt_epi8(_mm_add_epi8(marks, shift), below);
        mask |= (Mask)_mm_movemask_epi8(marks) << i;
    }
#else
    byte marks[WINDOW];
    for (int i = 0; i < WINDOW; i++) marks[i] = (byte)(at[i] - least) <= most - least;
    for (int i = 0; i < WINDOW; i += 8) {
        uint64_t eight;
        memcpy(&eight, marks + i, 8);
        mask |= eight * (PY_LITTLE_ENDIAN ? 0x0102040810204080u : 0x8040201008040201u) >> 56 << i;
    }
#endif
    return mask;
}

INLINE Mask beyond_ascii(const byte *at) { return within(at, 0x80, 0xFF); }

INLINE Mask first_bits(Py_ssize_t count) { return (((Mask)1 << (count & 63)) - 1) | -(Mask)(count >= WINDOW); }

INLINE Py_ssize_t lowest_bit(Mask mask) {
#ifdef __GNUC__
    return (unsigned)__builtin_ctzll(mask);
#else
    Py_ssize_t at = 0;
    while (!(mask >> at & 1)) at++;
    return at;
#endif
}

/* Returns the end of the copy. */
INLINE byte *copy_in_steps(byte *out, const byte *at, Py_ssize_t length) {
    Py_ssize_t done = 0;
    do memcpy(out + done, at + done, STEP);
    while ((done += STEP) < length);
    return out + length;
}
