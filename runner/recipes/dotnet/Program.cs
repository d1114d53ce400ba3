// `install` fills the dependency layer, `check` builds, and `publish` makes the preview's files.
using System.Diagnostics;

const string Output = "/work/output";

Sdk.Load();
return Run(args[0], args[1]) ? 0 : 1;

static bool Run(string step, string project)
{
    var builder = new Builder(project);
    switch (step)
    {
        case "install":
            var committed = Sources.List().Where(file => file.EndsWith(".nupkg")).Select(Path.GetDirectoryName);
            var proxy = $"{Environment.GetEnvironmentVariable("ANTEROOM_REGISTRY")}index.json";
            return builder.Restore([.. committed.Distinct(), proxy]);
        case "check":
            return builder.Restore(Sources.Packages) && builder.Build();
    }
    if (!Warmth.Gather(builder))
    {
        if (Warmth.HoldsProjectCode) return StartAgain();
        builder = new Builder(project);
        if (!builder.Restore(Sources.Packages)) return false;
    }
    return builder.Publish(Output);
}

static bool StartAgain()
{
    var fresh = Process.Start(Environment.ProcessPath, Environment.GetCommandLineArgs());
    fresh.WaitForExit();
    return fresh.ExitCode == 0;
}
