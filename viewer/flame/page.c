#include "viewer/flame/page.h"

#include <resolv.h>
#include <string.h>

#include "pprof/bytes.h"

static const unsigned char html[] = {
#embed "page/page.html" suffix(, 0)
};

static const unsigned char style[] = {
#embed "page/page.css"
};

/* The files become one script, in this order. */
static const unsigned char script[] = {
#embed "page/data.js" suffix(, )
#embed "page/units.js" suffix(, )
#embed "page/dom.js" suffix(, )
#embed "page/measure.js" suffix(, )
#embed "page/tree.js" suffix(, )
#embed "page/search.js" suffix(, )
#embed "page/layout.js" suffix(, )
#embed "page/colours.js" suffix(, )
#embed "page/canvas.js" suffix(, )
#embed "page/tooltip.js" suffix(, )
#embed "page/summary.js" suffix(, )
#embed "page/history.js" suffix(, )
#embed "page/chart.js" suffix(, )
#embed "page/view.js" suffix(, )
#embed "page/page.js"
};

/* Writes the text before `mark`, and gives the text after it. */
static const char *write_up_to(FILE *stream, const char *text, const char *mark)
{
    const char *end = strstr(text, mark);
    (void)fwrite(text, 1, (size_t)(end - text), stream);
    return end + strlen(mark);
}

static void write_base64(FILE *stream, const struct bytes *bytes)
{
    enum {
        GROUPS = 1024,
        CHUNK_SIZE = 3 * GROUPS
    };
    for (size_t done = 0; done < bytes->size; done += CHUNK_SIZE) {
        char text[4 * GROUPS + 1];
        size_t left = bytes->size - done;
        (void)b64_ntop(bytes->data + done, left < CHUNK_SIZE ? left : CHUNK_SIZE, text,
                       sizeof text);
        (void)fputs(text, stream);
    }
}

int flame_page_write(void *packed_data, FILE *stream)
{
    const char *rest = write_up_to(stream, (const char *)html, "@STYLE@");
    (void)fwrite(style, 1, sizeof style, stream);
    rest = write_up_to(stream, rest, "@DATA@");
    write_base64(stream, packed_data);
    rest = write_up_to(stream, rest, "@SCRIPT@");
    (void)fwrite(script, 1, sizeof script, stream);
    (void)fputs(rest, stream);
    return 0;
}
