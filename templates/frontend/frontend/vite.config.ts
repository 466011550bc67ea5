import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  server: { host: "127.0.0.1", port: 5173, strictPort: true },
  // Bundled up front, so that the first import of one does not reload the page.
  optimizeDeps: { include: ["lucide-react", "react-dom/client", "react-router"] },
});
