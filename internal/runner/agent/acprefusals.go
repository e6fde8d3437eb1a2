package agent

import (
	"context"

	"github.com/coder/acp-go-sdk"
)

// acpRefusals answers what an agent asks for though it was not offered.
type acpRefusals struct{}

var errNotOffered = acp.NewMethodNotFound("a capability that was not offered")

func (acpRefusals) CompleteElicitation(context.Context, acp.CompleteElicitationNotification) error {
	return nil
}

func (acpRefusals) CreateElicitation(context.Context, acp.CreateElicitationRequest) (r acp.CreateElicitationResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) ReadTextFile(context.Context, acp.ReadTextFileRequest) (r acp.ReadTextFileResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) WriteTextFile(context.Context, acp.WriteTextFileRequest) (r acp.WriteTextFileResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) CreateTerminal(context.Context, acp.CreateTerminalRequest) (r acp.CreateTerminalResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) KillTerminal(context.Context, acp.KillTerminalRequest) (r acp.KillTerminalResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) TerminalOutput(context.Context, acp.TerminalOutputRequest) (r acp.TerminalOutputResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) ReleaseTerminal(context.Context, acp.ReleaseTerminalRequest) (r acp.ReleaseTerminalResponse, _ error) {
	return r, errNotOffered
}

func (acpRefusals) WaitForTerminalExit(context.Context, acp.WaitForTerminalExitRequest) (r acp.WaitForTerminalExitResponse, _ error) {
	return r, errNotOffered
}
