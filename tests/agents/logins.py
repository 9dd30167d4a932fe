"""Made-up logins whose access token has expired, and the vendors' endpoints that renew them."""

import base64
import dataclasses
import json

from harness.servers import Response


def _jwt(expires):
    claims = {"exp": expires, "email": "user@example.test",
              "https://api.openai.com/auth": {"chatgpt_plan_type": "pro", "chatgpt_account_id": "account",
                                              "chatgpt_user_id": "user"}}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims, "made-up")]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


EXPIRED_TOKEN, RENEWED_TOKEN = _jwt(1), _jwt(4_000_000_000)
REFRESH_TOKEN, NEXT_REFRESH_TOKEN = "made-up-refresh-1c5e9a3b7d", "made-up-refresh-8f2d6b0a4c"
CLAUDE_SCOPES = ["user:inference", "user:profile"]
RENEWAL = {"access_token": RENEWED_TOKEN, "id_token": RENEWED_TOKEN, "refresh_token": NEXT_REFRESH_TOKEN,
           "expires_in": 36000, "token_type": "Bearer", "scope": " ".join(CLAUDE_SCOPES)}


@dataclasses.dataclass
class Login:
    file: str
    content: dict
    token_host: str
    settings: dict = dataclasses.field(default_factory=dict)  # other files that go with it

    def set_up(self, agent, account, internet):
        del account.env[agent.key_variable]
        for name, content in {self.file: self.content, **self.settings}.items():
            account.write(name, json.dumps(content), 0o600)
        renewal = Response(json.dumps(RENEWAL), headers={"content-type": "application/json"})
        internet.https(self.token_host, lambda request: renewal)


LOGINS = {
    "claude": Login("~/.claude/.credentials.json",
                    {"claudeAiOauth": {"accessToken": EXPIRED_TOKEN, "refreshToken": REFRESH_TOKEN,
                                       "expiresAt": 1000, "scopes": CLAUDE_SCOPES}},
                    "platform.claude.com"),
    "codex": Login("~/.codex/auth.json",
                   {"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z",
                    "tokens": {"id_token": EXPIRED_TOKEN, "access_token": EXPIRED_TOKEN,
                               "refresh_token": REFRESH_TOKEN, "account_id": "account"}},
                   "auth.openai.com"),
    "gemini": Login("~/.gemini/oauth_creds.json",
                    {"access_token": EXPIRED_TOKEN, "refresh_token": REFRESH_TOKEN, "expiry_date": 1000},
                    "oauth2.googleapis.com",
                    {"~/.gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}),
    "opencode": Login("~/.local/share/opencode/auth.json",
                      {"openai": {"type": "oauth", "access": EXPIRED_TOKEN, "refresh": REFRESH_TOKEN,
                                  "expires": 1000}},
                      "auth.openai.com"),
}
