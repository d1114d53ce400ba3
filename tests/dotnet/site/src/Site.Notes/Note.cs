namespace Site.Notes;

public static class Note
{
    public const string Latest = "Nothing yet";
}
