// MSBuild inside this process, where its compiled code and the SDK's parsed files last from one build to the next.
using System.Runtime.Loader;
using System.Xml.Linq;
using Microsoft.Build.Evaluation;
using Microsoft.Build.Execution;
using Microsoft.Build.Framework;
using Microsoft.Build.Logging;

class Builder(string project)
{
    const string Config = "/tmp/nuget.config";

    readonly ProjectCollection parsed = new();

    public bool Quiet { get; set; }

    /// <summary>The sources are all that NuGet may use, whatever the project names.</summary>
    public bool Restore(params string[] sources)
    {
        var entries = sources.Select(source => new XElement(
            "add",
            new XAttribute("key", source),
            new XAttribute("value", source),
            new XAttribute("allowInsecureConnections", true)));
        new XElement("configuration", new XElement("packageSources", entries)).Save(Config);
        // What is parsed here lacks the files that the restore writes.
        using var before = new ProjectCollection();
        return Run(before, "Restore", new()
        {
            ["RestoreConfigFile"] = Config,
            ["RestoreSources"] = "",
            ["RestoreAdditionalProjectSources"] = "",
            ["ExcludeRestorePackageImports"] = "true",
            ["MSBuildIsRestoring"] = "true",
            ["NuGetAudit"] = "false",
        }) != null;
    }

    public bool Build() => Run(parsed, "Build", []) != null;

    public bool Publish(string folder)
    {
        if (Run(parsed, "Publish", new() { ["PublishDir"] = folder + "/" }) is not { } result) return false;
        var assembly = result.ProjectStateAfterBuild.GetPropertyValue("TargetFileName");
        Site.Complete(Path.GetDirectoryName(project), assembly, folder);
        return true;
    }

    void Print(string text) => Console.Write(Quiet ? "" : text);

    /// <summary>Null if it failed.</summary>
    BuildResult Run(ProjectCollection files, string target, Dictionary<string, string> properties)
    {
        properties["Configuration"] = "Release";
        properties["_IsPublishing"] = "true";
        properties["UseAppHost"] = "false";
        // Brotli takes seconds over a site's scripts, on every build.
        properties["CompressionEnabled"] = "false";
        var parameters = new BuildParameters(files)
        {
            Loggers = [new ConsoleLogger(LoggerVerbosity.Minimal, Print, null, null) { Parameters = "ForceNoAlign" }],
            EnableNodeReuse = false,
        };
        var flags = target == "Restore"
            ? BuildRequestDataFlags.ClearCachesAfterBuild | BuildRequestDataFlags.IgnoreMissingEmptyAndInvalidImports
            : BuildRequestDataFlags.ProvideProjectStateAfterBuild;
        var request = new BuildRequestData(project, properties, null, [target], null, flags);
        var result = BuildManager.DefaultBuildManager.Build(parameters, request);
        return result.OverallResult == BuildResultCode.Success ? result : null;
    }
}

static class Sdk
{
    /// <summary>Does what the `dotnet` command does before it starts MSBuild.</summary>
    public static void Load()
    {
        var home = (string)AppContext.GetData("Sdk");
        Environment.SetEnvironmentVariable("MSBUILD_EXE_PATH", $"{home}/MSBuild.dll");
        Environment.SetEnvironmentVariable("MSBuildExtensionsPath", $"{home}/");
        Environment.SetEnvironmentVariable("MSBuildSDKsPath", $"{home}/Sdks");
        Environment.SetEnvironmentVariable("DOTNET_HOST_PATH", Environment.ProcessPath);
        AssemblyLoadContext.Default.Resolving += (context, name) =>
            File.Exists($"{home}/{name.Name}.dll") ? context.LoadFromAssemblyPath($"{home}/{name.Name}.dll") : null;
    }
}
