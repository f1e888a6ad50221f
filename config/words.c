#include "config/words.h"

#include <errno.h>
#include <stdio.h>

#include "base/ascii.h"
#include "base/error.h"
#include "base/text.h"

bool word_is_one_of(struct span word, const char *choices)
{
    for (struct span rest = span_from(choices), choice; span_next_field(&rest, '|', &choice);) {
        size_t same = 0;
        while (same < word.len && same < choice.len &&
               ascii_to_lower(word.at[same]) == choice.at[same])
            same++;
        if (same == word.len && same == choice.len)
            return true;
    }
    return false;
}

struct quoted word_quote(struct span word)
{
    char head[64]; /* fits even if each byte is spelled as \xNN */
    struct buffer printable = {0};
    struct quoted quoted;

    text_clean(word, head, sizeof head);
    text_add_printable(&printable, head);
    snprintf(quoted.text, sizeof quoted.text, "'%s%s'", buffer_text(&printable),
             strlen(head) < word.len ? "..." : "");
    buffer_free(&printable);
    return quoted;
}

int word_error_unknown(const char *what, const char *word, const char *const *names, size_t count)
{
    const char *nearest = text_nearest(word, names, count);

    error_set(-EINVAL, "unknown %s %s", what, word_quote(span_from(word)).text);
    if (nearest)
        return error_set(-EINVAL, "%s; did you mean '%s'?", error_message(), nearest);
    for (size_t i = 0; i < count; i++)
        error_set(-EINVAL, "%s%s %s", error_message(), i ? "," : "; expected one of", names[i]);
    return -EINVAL;
}
