package model

// BytesPerToken is a cautious ratio for code and English, for when no provider has counted.
const BytesPerToken = 3

// framingBytes stands for what a chat template puts around a message or a call.
const framingBytes = 24

// Size returns about how many bytes of a prompt the message takes.
func (m Message) Size() int {
	_, thought := m.Words()
	size := framingBytes + len(m.Content) + len(thought)
	for _, call := range m.ToolCalls {
		size += framingBytes + len(call.Function.Name) + len(call.Function.Arguments)
	}
	return size
}

// Size returns about how many bytes a prompt has.
func Size(messages []Message, tools []Tool) (size int) {
	for _, m := range messages {
		size += m.Size()
	}
	for _, tool := range tools {
		size += 2*framingBytes + len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	return size
}
