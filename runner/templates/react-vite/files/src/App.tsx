import { useState } from "react";

const firstTasks = [
  { title: "Water the plants", done: true },
  { title: "Book the train", done: true },
  { title: "Read one chapter", done: false },
  { title: "Go for a walk", done: false },
];

export default function App() {
  const [tasks, setTasks] = useState(firstTasks);

  function toggle(index: number) {
    setTasks(tasks.map((task, at) => (at === index ? { ...task, done: !task.done } : task)));
  }

  function add(form: FormData) {
    const title = String(form.get("title")).trim();
    if (title) setTasks([...tasks, { title, done: false }]);
  }

  return (
    <main>
      <header>
        <div>
          <h1>Today</h1>
          <p>A few things worth doing.</p>
        </div>
      </header>
      <ul>
        {tasks.map((task, index) => (
          <li key={index}>
            <label>
              <input type="checkbox" checked={task.done} onChange={() => toggle(index)} />
              <span>{task.title}</span>
            </label>
          </li>
        ))}
      </ul>
      <form action={add}>
        <input name="title" aria-label="New task" placeholder="Something else?" autoComplete="off" />
        <button>Add</button>
      </form>
    </main>
  );
}
