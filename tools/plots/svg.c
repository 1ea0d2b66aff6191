#include "tools/plots/svg.h"

#include <math.h>
#include <string.h>

/* The bytes of a character in UTF-8 that XML allows, or 0 if none starts here. */
static size_t character_length(const unsigned char *c) {
    static const uint32_t least[] = {0, ' ', 0x80, 0x800, 0x10000};
    const size_t length = *c < 0x80 ? 1 : *c < 0xc0 || *c >= 0xf8 ? 0 : *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : 4;
    uint32_t code = length == 1 ? *c : *c & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((c[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (c[i] & 0x3fu);
    }
    const bool excluded =
        (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff || code > 0x10ffff;
    return code >= least[length] && !excluded ? length : 0;
}

void svg_text(text *out, int x, int y, const char *attributes, const char *string) {
    text_printf(out, "<text x=\"%d\" y=\"%d\"%s>", x, y, attributes);
    for (const char *c = string; *c;) {
        const size_t length = character_length((const unsigned char *)c);
        if (*c == '<' || *c == '>' || *c == '&')
            text_add(out, *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : "&amp;");
        else
            text_append(out, length ? c : " ", length ? length : 1);
        c += length ? length : 1;
    }
    text_add(out, "</text>\n");
}

void svg_begin(text *out, int width, int height, const char *title, const char *subtitle) {
    const double heading =
        fmax(SVG_TITLE_CHARACTER * (double)strlen(title), SVG_CHARACTER * (double)strlen(subtitle));
    width = (int)fmax(width, 2 * SVG_MARGIN + heading);
    text_printf(out,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
                "%d\" " SVG_STYLE ">\n"
                "<rect width=\"%d\" height=\"%d\" rx=\"6\" fill=\"#ffffff\"/>\n",
                width, height, width, height, width, height);
    svg_text(out, SVG_MARGIN, 30, " font-size=\"16\" font-weight=\"600\"", title);
    svg_text(out, SVG_MARGIN, 49, SVG_QUIET, subtitle);
}
