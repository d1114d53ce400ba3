namespace Site.Core;

public class Guestbook(string folder)
{
    public string Sign(string name)
    {
        var file = Path.Combine(folder, "guests.txt");
        File.AppendAllLines(file, [name]);
        return $"{Greetings.Greeting.For(name)} You are guest {File.ReadAllLines(file).Length}.";
    }
}
