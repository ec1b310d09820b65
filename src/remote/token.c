#include "remote/token.h"

#include <nettle/hmac.h>
#include <nettle/memops.h>

#include "base/file.h"
#include "base/text.h"

int token_read(struct buffer *token, const char *path, struct error *error)
{
	const int result = file_load_text(token, path);

	if (result < 0)
		return file_text_error(error, result, "cannot read the token in", path);

	const char *text = text_trim(buffer_string(token), " \t\n\v\f\r");

	memmove(token->data, text, token->size = strlen(text));
	return token->size
		       ? 0
		       : error_set(error, EINVAL, "cannot read the token in %s: it is empty", path);
}

void token_prove(const struct buffer *token, struct cursor challenge, struct buffer *proof)
{
	struct hmac_sha256_ctx context;

	hmac_sha256_set_key(&context, token->size, token->data);
	hmac_sha256_update(&context, cursor_left(&challenge), challenge.at);
	hmac_sha256_digest(&context, SHA256_DIGEST_SIZE, buffer_reserve(proof, SHA256_DIGEST_SIZE));
	proof->size += SHA256_DIGEST_SIZE;
}

bool token_is_proved(const struct buffer *token, struct cursor challenge, struct cursor proof)
{
	SCOPED struct buffer wanted = { 0 };

	token_prove(token, challenge, &wanted);

	return cursor_left(&proof) == wanted.size && memeql_sec(proof.at, wanted.data, wanted.size);
}
