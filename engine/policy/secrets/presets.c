#include "policy/secrets/presets.h"

#define ANTHROPIC "api.anthropic.com"
#define OPENAI "api.openai.com"
#define GEMINI "generativelanguage.googleapis.com"

const struct preset_key *secret_preset_key(const struct strings *presets, const char *variable)
{
	static const struct preset_key keys[] = {
		{ "anthropic", "ANTHROPIC_API_KEY", ANTHROPIC "#x-api-key" },
		{ "anthropic", "ANTHROPIC_AUTH_TOKEN", ANTHROPIC },
		{ "claude-code", "ANTHROPIC_API_KEY", ANTHROPIC "#x-api-key" },
		{ "claude-code", "ANTHROPIC_AUTH_TOKEN", ANTHROPIC },
		{ "claude-code", "CLAUDE_CODE_OAUTH_TOKEN", ANTHROPIC },
		{ "openai", "OPENAI_API_KEY", OPENAI },
		{ "codex", "OPENAI_API_KEY", OPENAI },
		{ "codex", "CODEX_API_KEY", OPENAI },
		{ "gemini", "GEMINI_API_KEY", GEMINI "#x-goog-api-key" },
		{ "gemini", "GOOGLE_API_KEY", GEMINI "#x-goog-api-key" },
		{ "github", "GH_TOKEN", "github.com,api.github.com" },
		{ "github", "GITHUB_TOKEN", "github.com,api.github.com" },
	};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (strcmp(keys[i].variable, variable) == 0 &&
		    (!presets || strings_has(presets, keys[i].preset)))
			return &keys[i];
	return NULL;
}

const struct preset_variable *secret_preset_variable_at(size_t index)
{
	static const struct preset_variable variables[] = {
		{ "claude-code", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1" },
		{ "claude-code", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1" },
	};

	return index < COUNT_OF(variables) ? &variables[index] : NULL;
}

bool secret_is_model_host(const char *host)
{
	static const char *const hosts[] = {
		ANTHROPIC,
		OPENAI,
		GEMINI,
		"aiplatform.googleapis.com",
		"cloudcode-pa.googleapis.com",
		"chatgpt.com",
	};

	for (size_t i = 0; i < COUNT_OF(hosts); i++)
		if (strcmp(hosts[i], host) == 0)
			return true;
	return false;
}
