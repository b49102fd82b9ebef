/* The program of docs/guide-slowdown.md: it counts made-up words in a hash table. -DSHORT_HASH is the change that slows
 * it down: a cheaper hash, which makes the chains long. The time then goes to a function that did not change. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps a function on the stack, as if it were in a file of its own. */
#define SEPARATE __attribute__((noinline))

enum { BUCKETS = 4096, VOCABULARY = 6000, WORDS = 600000, WORD_LENGTH = 15 };

#ifdef SHORT_HASH
enum { HASHED_LETTERS = 1 };
#else
enum { HASHED_LETTERS = WORD_LENGTH };
#endif

struct entry {
    struct entry *next;
    long count;
    char word[WORD_LENGTH + 1];
};

static struct entry *buckets[BUCKETS];

SEPARATE static void read_word(unsigned position, char *word) {
    unsigned state = position * 7919 % VOCABULARY;
    for (int i = 0; i < WORD_LENGTH * 8; i++) {
        state = state * 1664525 + 1013904223;
        word[i / 8] = (char)('a' + (state >> 16) % 26);
    }
}

SEPARATE static unsigned hash_word(const char *word) {
    unsigned hash = 0;
    for (int i = 0; i < HASHED_LETTERS; i++)
        hash = hash * 31 + (unsigned char)word[i];
    return hash % BUCKETS;
}

SEPARATE static struct entry *find_entry(struct entry *chain, const char *word) {
    while (chain && memcmp(chain->word, word, sizeof chain->word) != 0)
        chain = chain->next;
    return chain;
}

SEPARATE static long count_word(const char *word) {
    struct entry **bucket = &buckets[hash_word(word)];
    struct entry *entry = find_entry(*bucket, word);
    if (!entry) {
        entry = calloc(1, sizeof *entry);
        if (!entry)
            abort();
        memcpy(entry->word, word, sizeof entry->word);
        entry->next = *bucket;
        *bucket = entry;
    }
    return ++entry->count;
}

int main(void) {
    long distinct = 0;
    char word[WORD_LENGTH + 1] = "";
    for (unsigned position = 0; position < WORDS; position++) {
        read_word(position, word);
        distinct += count_word(word) == 1;
    }
    return printf("%ld distinct words\n", distinct) < 0;
}
