/* Finding what is secret in a tool's setting. All of it errs towards withholding. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* _authToken, mavenPassword and signing.key, but not keyring-provider. */
bool key_sounds_secret(const char *key);
/* A token or private key of a known shape. */
bool has_token_shape(const char *text);
/* That, an assignment such as -Dhttp.proxyPassword=x, or a URL with a token in its path. */
bool value_holds_secret(const char *value);
/* The same for a whole file that a setting names. It asks for more, since programs speak of keys. */
bool script_holds_secret(const char *text);
/* For text without keys, such as a program or a comment: whether it so much as mentions a secret. */
bool text_mentions_secret(const char *text);

/* The length of "user:password@" at the start of a URL's authority, or 0. */
size_t userinfo_length(const char *authority);
/* A new string, with each URL's login cut out. The user name of an ssh URL stays. */
char *urls_without_logins(const char *value);
