/* Included by _scan.c: the optional fast form of bulk/unescape.py's unescape_with_numpy(). */

enum { LOW = 1, HIGH = 2, DOUBTFUL = 4 };

/* Returns the byte that an escape stands for, or -1 if there is no escape here. */
INLINE int escape_at(const byte *at, const byte *stop) {
    static const byte hex[256] = {
        ['0'] = 1,  2,  3,  4,  5,  6,  7, 8, 9, 10, /* each digit's value, plus one */
        ['A'] = 11, 12, 13, 14, 15, 16,
        ['a'] = 11, 12, 13, 14, 15, 16,
    };
    if (stop - at < 3 || at[0] != '%' || !hex[at[1]] || !hex[at[2]]) return -1;
    return (hex[at[1]] - 1) << 4 | (hex[at[2]] - 1);
}

/* Copies up to `stop`, which ends the value that holds the first `percent`, if there is one. */
INLINE byte *unescape_value(const byte *at, const byte *percent, const byte *stop, byte *out, const byte *end,
                            int lowest, Sieve sieve, byte *found) {
    for (; percent; percent = memchr(at, '%', stop - at)) {
        memcpy(out, at, percent - at);
        byte *run = out += percent - at;
        int value;
        for (at = percent; (value = escape_at(at, stop)) >= 0x80; at += 3) *out++ = value;
        if (out > run) {
            const uint32_t seen = see_utf8(sieve, run, out, end);
            *found |= HIGH;
            if (seen & INVALID || (may_be_suspect(seen) && is_suspect_utf8(run, out, end, sieve.entries, 0)))
                *found |= DOUBTFUL;
        } else if (value >= lowest) {
            *found |= LOW;
            *out++ = value;
            at += 3;
        } else {
            if (stop - at > 2 && at[1] == 'u') *found |= DOUBTFUL;
            *out++ = *at++;
        }
    }
    memcpy(out, at, stop - at);
    return out + (stop - at);
}

static PyObject *unescape(PyObject *module, PyObject *args) {
    Py_buffer starts, source, entries, summaries, target, found;
    int lowest;
    if (!PyArg_ParseTuple(args, "w*y*iy*y*w*w*", &starts, &source, &lowest, &entries, &summaries, &target, &found))
        return NULL;
    int32_t *offsets = starts.buf;
    int fits = starts.len == 4 * (found.len + 1) && target.len >= source.len && entries.len == TABLE_ENTRIES * 4 &&
               summaries.len == TABLE_ENTRIES && lowest >= 0 && offsets[0] == 0 && offsets[found.len] <= source.len;
    for (Py_ssize_t i = 0; fits && i < found.len; i++) fits = offsets[i] <= offsets[i + 1];
    if (fits) {
        const Sieve sieve = sieve_of(entries.buf, summaries.buf);
        PyThreadState *thread = source.len >= LARGE_BLOCK ? PyEval_SaveThread() : NULL;
        const byte *at = source.buf, *const last = at + offsets[found.len];
        byte *out = target.buf, *end = out + target.len;
        /* Values without a `%` are copied together, on the way to the next one. */
        for (Py_ssize_t i = 0; i < found.len;) {
            const byte *percent = at < last ? memchr(at, '%', last - at) : NULL;
            const Py_ssize_t saved = (at - (byte *)source.buf) - (out - (byte *)target.buf);
            const Py_ssize_t plain = (percent ? percent : last) - (byte *)source.buf;
            while (i < found.len && offsets[i + 1] <= plain) offsets[++i] -= saved;
            const byte *stop = percent ? (byte *)source.buf + offsets[i + 1] : last;
            if (at < stop) out = unescape_value(at, percent, stop, out, end, lowest, sieve, (byte *)found.buf + i);
            if (percent) offsets[++i] = out - (byte *)target.buf;
            at = stop;
        }
        if (thread) PyEval_RestoreThread(thread);
    }
    Py_buffer *views[] = {&starts, &source, &entries, &summaries, &target, &found};
    for (int i = 0; i < 6; i++) PyBuffer_Release(views[i]);
    return fits ? Py_NewRef(Py_None) : PyErr_Format(PyExc_ValueError, "bad offsets, or a buffer of the wrong size");
}
