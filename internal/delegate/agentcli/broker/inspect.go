package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A node is any JSON value. Providers add fields and nest them anew, so the rules go by key, at every depth.
type node = any

var (
	// clientTools are the types of tool that the CLI runs itself.
	clientTools = []string{"", "custom", "function", "namespace", "local_shell", "apply_patch"}
	// providerRun matches a type of tool, block or source for which the provider would act or fetch.
	providerRun = text.Pattern(`web_|mcp|code_execution|code_interpreter|file_search|image_generation|server_tool|container|item_reference|^(url|file)$`)
	// remoteKeys name something that the provider holds or would fetch.
	remoteKeys = []string{"file_id", "file_ids", "mcp_servers", "container", "previous_response_id", "conversation", "prompt", "background"}
	// opaqueKeys hold schemas and notes, in which a provider follows nothing.
	opaqueKeys = []string{"input_schema", "parameters", "schema", "metadata", "client_metadata"}
	// plainTiers are charged at the listed price, or less.
	plainTiers = []node{nil, "auto", "default", "flex", "standard", "standard_only"}
)

// inspect returns the model of a request, unless the request would use the provider as a way out of the sandbox.
func (b *Broker) inspect(body []byte) (model string, _ error) {
	// A key that came twice might be read otherwise by the provider.
	request, err := jsonx.Strict[map[string]node](body)
	if err != nil {
		return "", fmt.Errorf("the request is not plain JSON: %w", err)
	}
	if model, _ = request["model"].(string); model == "" {
		return "", errors.New("the request names no model")
	}
	return model, b.walk(request)
}

func (b *Broker) walk(value node) error {
	items, _ := value.([]node)
	for _, item := range items {
		if err := b.walk(item); err != nil {
			return err
		}
	}
	fields, _ := value.(map[string]node)
	for key, field := range fields {
		// A gateway may take a key in any case.
		key = strings.ToLower(strings.ToUpper(key))
		if slices.Contains(opaqueKeys, key) || key == "input" && fields["type"] == "tool_use" {
			continue
		}
		if err := b.judge(key, field); err != nil {
			return err
		}
		if err := b.walk(field); err != nil {
			return err
		}
	}
	return nil
}

func (b *Broker) judge(key string, value node) error {
	word, isWord := value.(string)
	list, isList := value.([]node)
	_, isObject := value.(map[string]node)
	switch {
	case key == "model" && (!b.Allows(word) || strings.Contains(word, "search")):
		return fmt.Errorf("the model %.80q is not allowed; the user can add it to the agent's models in config.toml, unless it searches the web", word)
	case key == "type" && providerRun().MatchString(strings.ToLower(word)):
		return fmt.Errorf("%.80q is run or fetched by the provider, which is not allowed", word)
	case strings.HasSuffix(key, "url") && isWord && !strings.HasPrefix(word, "data:"):
		return fmt.Errorf("%.40q names a URL, which is not allowed; send the content itself", key)
	case slices.Contains(remoteKeys, key) && (isObject || len(list) > 0 || !isList && value != nil && value != false):
		return fmt.Errorf("%q uses what the provider holds or runs, which is not allowed", key)
	case (key == "service_tier" || key == "speed") && (isObject || isList || !slices.Contains(plainTiers, value)):
		return fmt.Errorf("that %s has another price, so it is not allowed", key)
	case key == "tools":
		for _, entry := range list {
			tool, _ := entry.(map[string]node)
			for name, kind := range tool {
				kind, _ := kind.(string)
				if strings.EqualFold(name, "type") && !slices.Contains(clientTools, kind) && (kind != "tool_search" || tool["execution"] != "client") {
					return fmt.Errorf("the tool %.80q is run by the provider, which is not allowed", kind)
				}
			}
		}
	}
	return nil
}
