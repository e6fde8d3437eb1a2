package wire

import "muster/internal/board"

// SecretRequest says where a secret's value is found. It has exactly one field.
type SecretRequest struct {
	Value    string `json:"value,omitempty" maxLength:"65536" doc:"To be sealed in the ledger, for every worker."`
	Variable string `json:"variable,omitempty" maxLength:"1024" doc:"A variable of each daemon's."`
	File     string `json:"file,omitempty" maxLength:"4096" doc:"A file on each host."`
	Command  string `json:"command,omitempty" maxLength:"4096" doc:"A command that prints it, on each host."`
}

// Secret is an entry of the registry. It never has the value.
type Secret struct {
	Name   string `json:"name"`
	Source string `json:"source" enum:"sealed,variable,file,command"`
	Where  string `json:"where,omitempty" doc:"The variable or the file."`
}

// Spend is what the fleet's agents have used, and may use.
type Spend struct {
	board.Purse
	Days []Day `json:"days" doc:"Of the last 30, those with a run, the latest first."`
}

// Day is one day's usage, by UTC.
type Day struct {
	Day string `json:"day"`
	board.Usage
}
