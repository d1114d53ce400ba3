// Publishes the project's base until the input ends, which is the signal to go. That leaves MSBuild and the
// compiler server warm, and the projects that a job does not touch built.
using System.Diagnostics;
using Microsoft.Win32.SafeHandles;

static class Warmth
{
    const int Ready = 3;
    const int Rounds = 12;
    const string Scratch = "/tmp/warm";
    /// <summary>A build waits for the round that is under way, so a large solution gets no second one.</summary>
    static readonly TimeSpan Budget = TimeSpan.FromSeconds(18);
    /// <summary>Kinds of file that MSBuild does not read as instructions.</summary>
    static readonly string[] Content =
        ".cs .cshtml .razor .js .ts .css .scss .json .md .resx .config .html .xml .txt .png .jpg .svg".Split(' ');

    /// <summary>Whether a task that the project builds for itself is loaded. The job may have changed it.</summary>
    public static bool HoldsProjectCode => AppDomain.CurrentDomain.GetAssemblies()
        .Any(it => it.Location.StartsWith(Sources.Top) && !it.Location.StartsWith(Sources.Packages));

    /// <summary>False if the build must start from nothing, in which case all that was built is gone.</summary>
    public static bool Gather(Builder builder)
    {
        var go = Task.Run(Console.In.ReadToEnd);
        var sources = new Sources();
        // In a cold sandbox the input has ended already.
        if (go.Wait(20)) return false;

        var clock = Stopwatch.StartNew();
        builder.Quiet = true;
        var built = builder.Restore(Sources.Packages) && !go.IsCompleted && builder.Publish(Scratch);
        for (var round = 1; built && round < Rounds && !go.IsCompleted && clock.Elapsed < Budget; round++)
        {
            Sources.Touch(sources.Named(".cs", ".cshtml", ".razor"));
            built = builder.Publish(Scratch);
        }
        if (Directory.Exists(Scratch)) Directory.Delete(Scratch, true);
        if (!go.IsCompleted)
        {
            GC.Collect();
            new FileStream(new SafeFileHandle(Ready, false), FileAccess.Write, 0).WriteByte(0);
        }
        builder.Quiet = false;
        go.Wait();

        var changed = sources.TakeChanges();
        // MSBuild notices a newer file, but not every file that has gone.
        var reusable = built && !HoldsProjectCode && changed.All(file => File.Exists(file) && Content.Any(file.EndsWith));
        sources.RemoveMade(file => !reusable || !(file.Contains("/obj/") || file.Contains("/bin/")));
        // A file may have been written while a round was reading it.
        Sources.Touch(changed);
        return reusable;
    }
}
