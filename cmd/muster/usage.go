package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"muster/config"
)

// argument is a word of a command's usage: KEY, or [NAME] if it is optional, or KEY... if it repeats.
type argument string

func (arg argument) name() string   { return strings.Trim(string(arg), "[].") }
func (arg argument) optional() bool { return strings.HasPrefix(string(arg), "[") }
func (arg argument) repeats() bool  { return strings.HasSuffix(string(arg), "...") }

// argumentAt returns what a command's usage has at a position, or "" if it takes nothing there.
func argumentAt(cmd *cobra.Command, i int) argument {
	usage, _, _ := strings.Cut(strings.ReplaceAll(cmd.Use, " |", ""), " --")
	names := strings.Fields(usage)[1:]
	if n := len(names); i < n {
		return argument(names[i])
	} else if n > 0 && argument(names[n-1]).repeats() {
		return argument(names[n-1])
	}
	return ""
}

// followUsage has each command check and complete its arguments as its usage names them, unless it has its own way.
func (a *app) followUsage(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if cmd.Args == nil {
			cmd.Args = checkArguments
		}
		if cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = a.completeArgument
		}
		run := cmd.RunE
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			return run(cmd, args)
		}
		a.followUsage(cmd)
	}
}

// checkBuiltIns has cobra's own commands refuse a word that they do not know, where they would print help and succeed.
func checkBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, args []string) error {
		_, _, err := root.Find(args)
		return err
	}
	completion, _, _ := root.Find([]string{"completion"})
	parent(completion).Args = checkArguments
}

func checkArguments(cmd *cobra.Command, args []string) error {
	next := argumentAt(cmd, len(args))
	if next != "" && !next.optional() && (!next.repeats() || len(args) == 0) {
		return fmt.Errorf("%s needs a %s", spoken(cmd), next.name())
	}
	for i, arg := range args {
		switch at := argumentAt(cmd, i); {
		case at == "" && cmd.HasSubCommands():
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			return fmt.Errorf("%s has no command %q; it has %s", spoken(cmd), arg, strings.Join(names, ", "))
		case at == "":
			return fmt.Errorf("%s does not expect %q; text with spaces needs quotes, and its form is: %s %s", spoken(cmd), arg, cmd.Parent().CommandPath(), cmd.Use)
		case at == "FILE" && arg == "":
			return fmt.Errorf("%s was given an empty name for its file", spoken(cmd))
		}
	}
	return nil
}

// spoken is a command as it is typed after muster.
func spoken(cmd *cobra.Command) string {
	return strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ")
}

// parent is a command that only holds others.
func parent(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

// required refuses a command line that leaves a flag out or empty.
func required(flag string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag(flag).Value.String() == "" {
			return fmt.Errorf("%s needs --%s", spoken(cmd), flag)
		}
		return nil
	}
}

func suggestFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	if near := config.Nearest(unknown.GetSpecifiedName(), names); config.Resembles(unknown.GetSpecifiedName(), near) {
		return fmt.Errorf("%w; the nearest is --%s", err, near)
	}
	return err
}

// flagTable lists flags for --help. Unlike pflag's own, it has no [=true|false] after each switch, and no --help.
func flagTable(flags *pflag.FlagSet) string {
	var rows [][]string
	flags.VisitAll(func(f *pflag.Flag) {
		name, help := "      --"+f.Name, f.Usage
		if f.Shorthand != "" {
			name = "  -" + f.Shorthand + ", --" + f.Name
		}
		if f.NoOptDefVal == "" {
			name += " " + cmp.Or(map[string]string{"int": "N", "intSlice": "N", "float64": "N"}[f.Value.Type()], "VALUE")
		} else if f.DefValue == "true" {
			name += "=false"
		}
		if !slices.Contains([]string{"", "0", "false", "[]"}, f.DefValue) {
			help += " (default: " + f.DefValue + ")"
		}
		if f.Name != "help" {
			rows = append(rows, []string{name, help})
		}
	})
	return strings.TrimSuffix(align(rows), "\n")
}

// useFlagTable puts that in cobra's help, where a command with no flag of its own then has no heading for them.
func useFlagTable(root *cobra.Command) {
	cobra.AddTemplateFunc("flagTable", flagTable)
	root.SetUsageTemplate(strings.NewReplacer(".FlagUsages", " | flagTable", ".HasAvailableLocalFlags", "flagTable .LocalFlags").Replace(root.UsageTemplate()))
}
