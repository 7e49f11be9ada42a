#include "tracing/text.h"

#include <string.h>

enum { LOWER_CASE_BIT = 'a' - 'A', MAX_DIGITS = 16, NOT_A_DIGIT = 16 };

static const char *after_blanks(const char *at) {
    while (*at == ' ' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

// Reads a number, and returns the text after it. Returns null if there is no number, or it is too long.
static const char *read_digits(const char *at, unsigned base, uint64_t *number) {
    if (base == 16 && at[0] == '0' && (at[1] | LOWER_CASE_BIT) == 'x')
        at += 2;
    const char *first = at;
    for (*number = 0;; at++) {
        unsigned letter = (*at | LOWER_CASE_BIT) - 'a', digit = *at >= '0' && *at <= '9' ? *at - '0'
                                                                : letter < 6             ? (int)letter + 10
                                                                                         : NOT_A_DIGIT;
        if (digit >= base)
            return at > first && at - first <= MAX_DIGITS ? at : NULL;
        *number = *number * base + digit;
    }
}

// Replays one line, or returns false if it is no record. There are three forms:
//
// Dinero's is `0 7ffe10`, in which 0 is a read, 1 a write, 2 a fetch and 3 a miscellaneous access. That last
// kind counts as a read.
//
// Dinero's extended form is `r 7ffe10 8`, with r, w, i or m in either case, and a size in hexadecimal.
//
// Lackey's is `L 7ffe10,8`, with L, S, I or M (a modify), and a size in decimal. Only the comma tells its I
// and M from Dinero's.
static bool replay_line(Replay *replay, const char *at) {
    static const char DINERO[] = "rwim", LACKEY[] = "LSIM";
    static const uint8_t TRANSFERS[] = {TRANSFER_LOAD, TRANSFER_STORE, TRANSFER_NONE, TRANSFER_MODIFY};
    char label = *at;
    bool numbered = label >= '0' && label <= '9', capital = label >= 'A' && label <= 'Z';
    uint64_t kind = 0, address, size = 1;
    at = numbered ? read_digits(at, 16, &kind) : at + 1;
    if (!at || after_blanks(at) == at || !(at = read_digits(after_blanks(at), 16, &address)))
        return false;
    bool is_lackey = capital && *at == ',';
    if (!numbered) {
        const char *labels = is_lackey ? LACKEY : DINERO;
        const char *found =
            memchr(labels, capital && !is_lackey ? label | LOWER_CASE_BIT : label, sizeof TRANSFERS);
        if (!found)
            return false;
        kind = found - labels;
    }
    if (*at == ',')
        at = read_digits(at + 1, 10, &size);
    else if (capital || (!numbered && *after_blanks(at) != '\n'))
        at = read_digits(after_blanks(at), 16, &size);
    if (kind >= sizeof TRANSFERS || !at || (*at != '\n' && after_blanks(at) == at) || !size ||
        size > MAX_TRACED_BYTES)
        return false;
    uint8_t transfer = TRANSFERS[kind] == TRANSFER_MODIFY && !is_lackey ? TRANSFER_LOAD : TRANSFERS[kind];
    Access access = {address, size, transfer, OWNER_OTHER, 1, false};
    replay->pc = access.transfer == TRANSFER_NONE ? address : replay->pc;
    replay_record(replay, &access, replay->pc);
    return true;
}

size_t replay_text(Replay *replay, const char *text, size_t length) {
    for (const char *line = text, *end; (end = memchr(line, '\n', text + length - line)); line = end + 1) {
        const char *at = after_blanks(line);
        // Valgrind's own messages start with == or --.
        bool is_comment = at == end || *at == '#' || (at[0] == at[1] && (*at == '=' || *at == '-'));
        const History *history = &replay->memory->levels[LEVEL_L1D].history;
        bool is_past_limit = history->exhausted && history->key_count >= history->key_limit;
        if (is_past_limit || (!is_comment && !replay_line(replay, at)))
            return line - text;
    }
    return length;
}
