#include "view/web/page.h"

#include "embedded.h"
#include "runtime/embed.h"

EMBED(page_body, "web/page.html");

void page_write(struct buffer *out, const char *answers)
{
	buffer_printf(out,
		      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
		      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		      "img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'%s\">\n"
		      "<script type=\"application/json\" id=\"saved\">",
		      answers ? "" : "; connect-src 'self'");
	/* In JSON, it can only be inside a string. */
	for (const char *at = answers ? answers : "null"; *at; at++)
		buffer_put(out, *at == '<' ? "\\u003c" : at, *at == '<' ? 6 : 1);
	buffer_put_text(out, "</script>\n");
	buffer_put(out, page_body, page_body_size);
}
